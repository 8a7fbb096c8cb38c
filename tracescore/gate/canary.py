"""`gate canary`: do production runs carry what the gate scored?"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tracescore.core.otlp.span import Role
from tracescore.core.run import Run
from tracescore.core.run.conversation import Conversation
from tracescore.core.run.tool_calls import is_one_of
from tracescore.core.score import Label
from tracescore.gate.fields import fields_read
from tracescore.gate.frozen import why_tool_calls_are_lacking
from tracescore.gate.scoring import run_scorings, unless_nothing_measured
from tracescore.gate.settings import GateSettings
from tracescore.scorers.engine.offline import score_runs
from tracescore.scorers.engine.pool import ScorerPool
from tracescore.scorers.manifests.manifest import Manifest

Feature = tuple[str, str]
"""The kind of check, and what it is about."""

_CALLS_TOOLS: Feature = ("span kind", "any tool call")


class Share(NamedTuple):
    """How many runs have a feature, out of those to which it applies."""

    runs: int
    of: int

    @property
    def ratio(self) -> float:
        return self.runs / self.of if self.of else 0.0


class Comparison(NamedTuple):
    """One feature's share among the frozen runs and in production."""

    kind: str
    subject: str
    frozen: Share
    production: Share
    is_gap: bool


class Profile:
    """How many of a set of linked runs have each feature. The runs themselves are not kept."""

    def __init__(self, runs: Iterable[Run], manifest: Manifest, settings: GateSettings, pool: ScorerPool) -> None:
        self.size, self._with_feature, self._applicable = 0, Counter[Feature](), Counter[Feature]()
        fields = fields_read(manifest)
        for run, scores in score_runs(((run, manifest) for run in runs), pool, sampling=False):
            features: dict[Feature, bool | None] = {}
            scorings = run_scorings(run, manifest, scores, set(settings.critical), set())
            if not isinstance(run, Conversation):
                self.size += 1
                features |= _structure(run, settings.write_tools)
                features |= {("field", name): has(run) for name, has in fields.items()}
            if len(scorings) == len(manifest.measurements) and not run.paused:
                scorings = unless_nothing_measured(scorings, manifest)
            for name, scoring in scorings.items():
                features["skip", name] = scoring.label is Label.SKIP
                features["error", name] = scoring.label is Label.ERROR
            for feature, has in features.items():
                self._with_feature[feature] += bool(has)
                self._applicable[feature] += has is not None

    @property
    def features(self) -> list[Feature]:
        return list(self._applicable)

    def share(self, feature: Feature) -> Share:
        # A dialect or a write tool is noted only on the runs that have it.
        return Share(
            self._with_feature[feature],
            self.size if feature[0] in ("dialect", "write tool") else self._applicable[feature],
        )


def compare(frozen: Profile, production: Profile, tolerance: float) -> list[Comparison]:
    comparisons = []
    for feature in sorted({*frozen.features, *production.features}):
        before, now = frozen.share(feature), production.share(feature)
        comparisons.append(Comparison(*feature, before, now, _is_gap(feature, before, now, tolerance)))
    return comparisons


def _is_gap(feature: Feature, frozen: Share, production: Share, tolerance: float) -> bool:
    rise = round(production.ratio - frozen.ratio, 9)
    if feature == _CALLS_TOOLS:
        # How often tools are needed depends on the traffic, but none at all points to lost spans.
        return frozen.runs > 0 and production.runs == 0
    match feature[0]:
        case "write tool":
            return production.runs > 0
        case "dialect":
            return production.runs > 0 and frozen.runs == 0
        case "skip" | "error":
            return rise > tolerance
    return production.of > 0 and -rise > tolerance


def _structure(run: Run, write_tools: Sequence[str]) -> Iterator[tuple[Feature, bool | None]]:
    yield ("dialect", run.convention), True
    yield ("span kind", "root"), run.root is not None
    yield ("span kind", "agent"), bool(run.with_role(Role.AGENT))
    yield ("span kind", "model"), bool(run.with_role(Role.MODEL))
    yield _CALLS_TOOLS, bool(run.tool_calls)
    ran = (call for call in run.own_calls if call.ran is not False)
    has_spans = not why_tool_calls_are_lacking(run) and all(call.span for call in ran)
    yield ("span kind", "tool, for every call"), has_spans if run.tool_calls or run.tool_calls_missing else None
    for glob in write_tools:
        yield ("write tool", glob), any(is_one_of(call, [glob]) for call in run.tool_calls)
