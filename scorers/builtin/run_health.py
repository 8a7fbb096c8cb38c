"""`run_health`: does every tool result have a call?"""

from collections import Counter

from tracescore.core.conventions import FULLSEND
from tracescore.core.otlp.span import Role
from tracescore.core.run import Run
from tracescore.core.score import Verdict
from tracescore.scorers.base import Scorer
from tracescore.scorers.builtin.fullsend_skips import never_started

_UNMATCHED = "fullsend.tool.unmatched"


class RunHealth(Scorer):
    """Fails a run with a tool result that no call asked for. Tool errors are tallied, and never fail it."""

    needs_every_call = True

    def score(self, run: Run) -> Verdict:
        if run.dialect is FULLSEND:
            if skip := never_started(run):
                return skip
            tools = [(span.flag(_UNMATCHED), span.text("error.type")) for span in run.with_role(Role.TOOL)]
        else:
            tools = [(bool(call.span and call.span.flag(_UNMATCHED)), call.error or "") for call in run.tool_calls]
        if not tools:
            return Verdict.skipped("the run has no tool calls", reason="no_tool_calls")
        errors = Counter([error for is_unmatched, error in tools if not is_unmatched])
        calls, unmatched = errors.total(), len(tools) - errors.total()
        other_errors = calls - errors[""] - errors["tool_error"] - errors["unanswered"]
        facts = (
            f"tool_calls={calls}, tool_errors={errors['tool_error']}, unanswered={errors['unanswered']}, "
            f"other_errors={other_errors}, unmatched={unmatched}"
        )
        if unmatched:
            return Verdict.failed(f"a tool result has no call; {facts}", reason="unmatched_tool_result")
        return Verdict.passed(facts)
