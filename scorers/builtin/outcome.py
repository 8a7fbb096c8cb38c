"""`outcome`: did the run end well?"""

from tracescore.core.conventions import FULLSEND
from tracescore.core.run import Run
from tracescore.core.score import Verdict
from tracescore.scorers.base import Scorer
from tracescore.scorers.builtin.fullsend_skips import never_started
from tracescore.scorers.wording import counted


class Outcome(Scorer):
    """Fails a run that ended in an error. An error from which the agent recovered passes."""

    needs_every_call = True  # A missing agent span may be the one that failed.

    def score(self, run: Run) -> Verdict:
        if run.orphaned:
            return Verdict.skipped("the spans above the agent never arrived, so its end is unknown", reason="orphaned")
        if run.outcome == "error":
            where = "root span" if run.root and run.root.failed else "agent"
            return Verdict.failed(f"the run's {where} ended in an error", reason="run_failed")
        if run.dialect is FULLSEND and (skip := never_started(run)):
            return skip
        failed = sum(call.error is not None for call in run.model_calls)
        recovered = f", after {counted(failed, 'failed model call')}" if failed else ""
        return Verdict.passed(f"the run ended without an error{recovered}")
