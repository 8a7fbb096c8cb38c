"""The service's scores in the gate's terms, where every measurement is accounted for and none is silently absent."""

from collections.abc import Sequence, Set

from tracescore.core.run import Run
from tracescore.core.score import Kind, Label, Score
from tracescore.gate.citations import uncalled_tools
from tracescore.gate.results import Defect, Scoring, Scorings, overall
from tracescore.scorers.expressions.expression import Expression, Undecided
from tracescore.scorers.manifests.conditions import Condition
from tracescore.scorers.manifests.manifest import Manifest
from tracescore.scorers.manifests.measurement import Measurement

_NOTHING_MEASURED = Defect("nothing_measured", "no measurement gave this run a verdict")


def scorings_of(run: Run, manifest: Manifest, scores: Sequence[Score], critical: Set[str], tools: Set[str]) -> Scorings:
    """`critical` measurements are required whatever the manifest says. `tools` are those that a judge might cite."""
    by_version = {score.version: score for score in scores}
    scorings: dict[str, Scoring] = {}
    for measurement in manifest.measurements:
        score, is_critical = by_version.get(measurement.version), measurement.name in critical
        scoring = _given(score, run, tools) if score else _absent(measurement, run, is_critical)
        scoring = scoring._replace(required=measurement.header.required or is_critical)
        # The service lets measurements share a name. The worst of them then speaks for it.
        other = scorings.get(measurement.name, scoring)
        scorings[measurement.name] = (
            scoring if overall([scoring.effective_label, other.effective_label]) is scoring.effective_label else other
        )
    if all(each.effective_label is Label.PASS and each.label is not Label.PASS for each in scorings.values()):
        return all_skipped(manifest, _NOTHING_MEASURED)
    return scorings


def all_skipped(manifest: Manifest, defect: Defect) -> Scorings:
    skip = Scoring(Label.SKIP, reason=defect.code, explanation=defect.why)
    return {measurement.name: skip for measurement in manifest.measurements}


def _given(score: Score, run: Run, tools: Set[str]) -> Scoring:
    judged = score.kind is Kind.JUDGE and score.has_value
    return Scoring(
        score.label,
        score=int(score.details["score"]) if judged else None,
        value=score.value if score.has_value else None,
        reason=score.reason,
        explanation=score.explanation,
        details=score.details,
        uncalled_tools=uncalled_tools(score.explanation, run, tools) if judged else (),
    )


def _absent(measurement: Measurement, run: Run, is_critical: bool) -> Scoring:
    condition = measurement.header.only_if
    if condition and not _lacks_evidence(condition, run, is_critical):
        return Scoring(None, explanation="the run does not meet this measurement's `only_if`")
    return Scoring(Label.SKIP, reason="condition_unknown", explanation="the run lacks what its `only_if` asks for")


def _lacks_evidence(condition: Condition, run: Run, is_critical: bool) -> bool:
    """Whether the condition failed on what the telemetry lacks, rather than on what the agent did."""
    if not Condition(convention=condition.convention, not_convention=condition.not_convention).holds(run, set()):
        return is_critical
    # A run that called no tool, as after a refusal, lacks nothing.
    wanted = tuple(each for each in condition.captured if run.tool_calls or not each.startswith("tool_"))
    if not Condition(captured=wanted).holds(run, set()):
        return True
    return condition.expr is not None and isinstance(Expression.of(condition.expr).evaluate(run), Undecided)
