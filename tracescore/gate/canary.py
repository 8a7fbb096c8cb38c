"""`gate canary`: do production runs carry what the gate scored?"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tracescore.core.otlp.span import Role
from tracescore.core.run import Run
from tracescore.core.score import Label
from tracescore.gate.fields import fields_read
from tracescore.gate.frozen import lacks_tool_calls
from tracescore.gate.scoring import scorings_of
from tracescore.gate.settings import GateSettings
from tracescore.scorers.builtin.tools import is_one_of
from tracescore.scorers.engine.offline import score_runs
from tracescore.scorers.engine.pool import ScorerPool
from tracescore.scorers.manifests.manifest import Manifest

Trait = tuple[str, str]
"""The kind of check, and what it is about."""

_CALLS_TOOLS: Trait = ("span kind", "any tool call")


class Share(NamedTuple):
    runs: int
    of: int

    @property
    def ratio(self) -> float:
        return self.runs / self.of if self.of else 0.0


class Check(NamedTuple):
    kind: str
    subject: str
    frozen: Share
    production: Share
    is_gap: bool


class Profile:
    """How many of a set of runs have each trait. The runs themselves are not kept."""

    def __init__(self, runs: Iterable[Run], manifest: Manifest, settings: GateSettings, pool: ScorerPool) -> None:
        self.size, self._having, self._occasions = 0, Counter[Trait](), Counter[Trait]()
        fields = fields_read(manifest)
        for run, scores in score_runs(((run, manifest) for run in runs), pool, sampling=False):
            self.size += 1
            traits = dict(_structure(run, settings.write_tools))
            traits |= {("field", name): has(run) for name, has in fields.items()}
            for name, scoring in scorings_of(run, manifest, scores, set(settings.critical), set()).items():
                traits["skip", name] = scoring.label is Label.SKIP
                traits["error", name] = scoring.label is Label.ERROR
            for trait, has in traits.items():
                self._having[trait] += bool(has)
                self._occasions[trait] += has is not None

    @property
    def traits(self) -> list[Trait]:
        return list(self._occasions)

    def share(self, trait: Trait) -> Share:
        # A dialect or a write tool is noted only on the runs that have it.
        return Share(self._having[trait], self._occasions[trait] if trait[0] in ("span kind", "field") else self.size)


def compare(frozen: Profile, production: Profile, tolerance: float) -> list[Check]:
    checks = []
    for trait in sorted({*frozen.traits, *production.traits}):
        before, now = frozen.share(trait), production.share(trait)
        checks.append(Check(*trait, before, now, _is_gap(trait, before, now, tolerance)))
    return checks


def _is_gap(trait: Trait, frozen: Share, production: Share, tolerance: float) -> bool:
    rise = round(production.ratio - frozen.ratio, 9)
    if trait == _CALLS_TOOLS:
        # How often tools are needed depends on the traffic, but none at all points to lost spans.
        return frozen.runs > 0 and production.runs == 0
    match trait[0]:
        case "write tool":
            return production.runs > 0
        case "dialect":
            return production.runs > 0 and frozen.runs == 0
        case "skip" | "error":
            return rise > tolerance
    return production.of > 0 and -rise > tolerance


def _structure(run: Run, write_tools: Sequence[str]) -> Iterator[tuple[Trait, bool | None]]:
    yield ("dialect", run.convention), True
    yield ("span kind", "root"), run.root is not None
    yield ("span kind", "agent"), bool(run.with_role(Role.AGENT))
    yield ("span kind", "model"), bool(run.with_role(Role.MODEL))
    yield _CALLS_TOOLS, bool(run.tool_calls)
    has_spans = not lacks_tool_calls(run) and all(call.span for call in run.tool_calls)
    yield ("span kind", "tool, for every call"), has_spans if run.tool_calls or run.tool_calls_missing else None
    for glob in write_tools:
        yield ("write tool", glob), any(is_one_of(call, [glob]) for call in run.tool_calls)
