"""The fullsend runs that its scorers pass over."""

from tracescore.core.conventions.fullsend import iteration_spans
from tracescore.core.run import Run
from tracescore.core.score import Verdict


def never_started(run: Run) -> Verdict | None:
    """A skip if the agent did not get to work."""
    if run.root and run.root.flag("fullsend.prescript.skipped"):
        why = run.root.text("fullsend.prescript.skip_reason")
        return Verdict.skipped(
            f"the pre-script skipped this run{f': {why}' if why else ''}", reason="prescript_skipped"
        )
    if not iteration_spans(run.spans):
        return Verdict.skipped("the run has no agent span", reason="no_agent_span")
    return None
