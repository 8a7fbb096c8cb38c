"""`outcome`: did the run end well?"""

from tracescore.core.conventions import FULLSEND
from tracescore.core.run import Run
from tracescore.core.run.ending import Failure
from tracescore.core.score import Verdict
from tracescore.scorers.base import Scorer
from tracescore.scorers.builtin.fullsend_skips import never_started
from tracescore.scorers.wording import counted, skip_for

_EXPLANATIONS: dict[Failure, str] = {
    "root span": "the run's root span ended in an error",
    "agent": "the run's agent ended in an error",
    "last model call": "the run's last model call failed, and no answer followed",
    "last step": "the agent's last step failed, and no answer followed",
    "exception": "the run's root span recorded an exception, and no answer",
}


class Outcome(Scorer):
    """Fails a run that ended in an error. An error from which the agent recovered passes, as does a pause."""

    def score(self, run: Run) -> Verdict:
        if gap := run.gap("outcome"):
            return skip_for(gap)
        if failure := run.ending.failure:
            return Verdict.failed(_EXPLANATIONS[failure], reason="run_failed")
        if run.dialect is FULLSEND and (skip := never_started(run)):
            return skip
        failed = sum(call.error is not None for call in run.model_calls)
        recovered = f", after {counted(failed, 'failed model call')}" if failed else ""
        return Verdict.passed(f"the run ended without an error{recovered}")
