"""What a measurement reads of a run beyond its own facts. Asked once for each manifest, never for each run."""

from tracescore.scorers.expressions.expression import Expression
from tracescore.scorers.manifests.measurement import Measurement

_WITHOUT_HISTORY = ("answer", "feedback", "genai_fitness", "outcome", "run_health", "tool_loop", "trace_fitness")
_WITH_SPANS = ("answer", "genai_fitness", "invented_id", "run_health", "trace_fitness")
_HISTORY_FIELDS = ("history", "earlier_tool_calls", "resumes")


def reads_history(measurement: Measurement) -> bool:
    """Whether earlier turns can change its score. A user's scorer may read anything, so it is taken to."""
    if not _fields(measurement).isdisjoint(_HISTORY_FIELDS):
        return True
    match measurement.header.scorer:
        case "declarative":
            return False
        case "tool_policy":
            # A limit on arguments needs them too: a call that was approved has its arguments in the turn before.
            rules = getattr(measurement.scorer, "policy", ())
            return any(rule.tool and not rule.forbid for rule in rules)
    return measurement.scorer is not None and measurement.header.scorer not in _WITHOUT_HISTORY


def reads_spans(measurement: Measurement) -> bool:
    """Whether it is known to read raw spans, which a whole conversation does not have."""
    asserts = any(check.kind for check in getattr(measurement.scorer, "checks", ()))
    return asserts or measurement.header.scorer in _WITH_SPANS or "attributes" in _fields(measurement)


def requires_within_run(measurement: Measurement) -> bool:
    rules = getattr(measurement.scorer, "policy", ())
    return any(getattr(rule.requires, "within", None) == "run" for rule in rules)


def _fields(measurement: Measurement) -> set[str]:
    """The fields of `run` that its expressions read."""
    sources = [check.expr for check in getattr(measurement.scorer, "checks", ())]
    sources.append(measurement.header.only_if.expr if measurement.header.only_if else None)
    return {field for source in sources if source for field in Expression.of(source).fields}
