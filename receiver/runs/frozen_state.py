"""What a closed run lacks, as span attributes, so that it is still known when the spans are read again.

Any sender can set these. They only ever take certainty away: none can make a run whole, or give it a pass.
"""

from tracescore.core.run import Cause, Run

INCOMPLETE, ORPHANED, CUT_SHORT = KEYS = "tracescore.incomplete", "tracescore.orphaned", "tracescore.cut_short"
_CUT_SHORT_CAUSES = (Cause.EVICTED, Cause.TOO_LARGE)


def state_attributes(run: Run) -> dict[str, bool | str]:
    """Empty for a whole run."""
    state: dict[str, bool | str] = {
        INCOMPLETE: run.incomplete,
        ORPHANED: run.orphaned,
        CUT_SHORT: run.cause in _CUT_SHORT_CAUSES and run.cause.value,
    }
    return {key: value for key, value in state.items() if value}


def restore_state(run: Run, *, from_file: bool) -> None:
    if (root := run.root) is None:
        return
    values = root.values
    if INCOMPLETE not in values and ORPHANED not in values and CUT_SHORT not in values:
        return
    cause = root.text(CUT_SHORT)
    run.incomplete |= root.flag(INCOMPLETE) or bool(cause)
    run.orphaned |= root.flag(ORPHANED)
    # A run that was cut short skips every scorer, so live traffic could hide its failures that way, and raise an alert.
    if from_file and cause in _CUT_SHORT_CAUSES:
        run.cause = Cause(cause)
