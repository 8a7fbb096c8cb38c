"""A backtest's scores, weighed and compared with the recorded ones, by agent and measurement."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypedDict

from tracescore.analysis.weighted_rates import WeightedCount, unaccounted, weighted_interval
from tracescore.core.score import Label, Score
from tracescore.scorers.wording import counted, listed
from tracescore.store.ledger.kept_sample import SampledRun, agent_key
from tracescore.store.ledger.score_counts import UNNAMED

_EXAMPLES_OF_A_KIND = 5
_MOST_UNSEEN = 0.05
"""If the kept runs say nothing of a larger share of an agent's runs, there is an interval but no rate."""
_WORST_FIRST = (Label.FAIL, Label.ERROR, Label.SKIP, Label.PASS)


class Example(TypedDict):
    trace_id: str
    span_id: str
    was: Label | None
    label: Label
    explanation: str


class Item(TypedDict):
    """One agent's measurement. The rate and its interval are of all runs, and the counts are of kept runs."""

    agent: str
    name: str
    pass_rate: float | None
    low: float
    high: float
    newly_failing: int
    newly_passing: int
    passed: int
    failed: int
    skipped: int
    errors: int
    examples: list[Example]


class Report(TypedDict):
    items: list[Item]
    kept_runs: int
    notes: list[str]
    """What the figures leave out."""


@dataclass
class _Weights:
    """A trace's runs are sampled together, so those that follow one another count as one."""

    count: WeightedCount = field(default_factory=WeightedCount)
    heaviest: float = 1.0
    _trace_id: str = ""
    _in_trace: float = 0.0

    def add(self, trace_id: str, weight: float) -> None:
        before = self._in_trace if trace_id == self._trace_id else 0.0
        self._trace_id, self._in_trace = trace_id, before + weight
        self.count = WeightedCount(self.count.total + weight, self.count.squares + self._in_trace**2 - before**2)
        self.heaviest = max(self.heaviest, self._in_trace)


@dataclass
class _Measurement:
    labels: Counter[Label] = field(default_factory=Counter)
    changes: Counter[Label] = field(default_factory=Counter)
    """By the new label."""
    weights: defaultdict[Label, _Weights] = field(default_factory=lambda: defaultdict(_Weights))
    examples: list[Example] = field(default_factory=list)

    def add(self, kept: SampledRun, score: Score) -> None:
        (trace_id, span_id), label = kept.key, score.label
        self.labels[label] += 1
        if kept.chance:
            self.weights[label].add(trace_id, 1 / kept.chance)
        was = min((old for name, old in kept.labels if name == score.name), key=_WORST_FIRST.index, default=None)
        if (label is Label.FAIL and was is not Label.FAIL) or (label is Label.PASS and was is Label.FAIL):
            self.changes[label] += 1
            if self.changes[label] <= _EXAMPLES_OF_A_KIND:
                self.examples.append(
                    Example(trace_id=trace_id, span_id=span_id, was=was, label=label, explanation=score.explanation)
                )


@dataclass
class _Agent:
    name: str
    certain: int = 0
    """Runs that were sure to be kept."""
    sampled: _Weights = field(default_factory=_Weights)
    sampled_runs: int = 0
    measurements: defaultdict[str, _Measurement] = field(default_factory=lambda: defaultdict(_Measurement))

    def unseen(self, unkept: int) -> float:
        """The share of its runs for which no kept run stands."""
        missing = unaccounted(unkept + self.sampled_runs, self.sampled.count, self.sampled.heaviest)
        return missing / (self.certain + self.sampled_runs + unkept) if missing else 0.0

    def items(self, unseen: float) -> Iterator[Item]:
        seen = self.certain + self.sampled.count.total
        for name, each in self.measurements.items():
            passed, failed = each.weights[Label.PASS], each.weights[Label.FAIL]
            heaviest = max(self.sampled.heaviest, passed.heaviest, failed.heaviest)
            unseen_runs = seen * unseen / (1 - unseen) if seen else 0.0
            low, high = weighted_interval(passed.count, failed.count, heaviest, unseen_runs)
            decided = passed.count.total + failed.count.total
            is_known = decided and unseen_runs <= _MOST_UNSEEN * (decided + unseen_runs)
            yield Item(
                agent=self.name,
                name=name,
                pass_rate=passed.count.total / decided if is_known else None,
                low=low,
                high=high,
                newly_failing=each.changes[Label.FAIL],
                newly_passing=each.changes[Label.PASS],
                passed=each.labels[Label.PASS],
                failed=each.labels[Label.FAIL],
                skipped=each.labels[Label.SKIP],
                errors=each.labels[Label.ERROR],
                examples=sorted(each.examples, key=lambda example: example["label"]),
            )


class Tally:
    """Holds counts and a few examples, however many runs there are."""

    def __init__(self) -> None:
        self._agents: dict[str, _Agent] = {}
        self._without_manifest = Counter[str]()
        self._runs = self._without_chance = self._with_late_spans = 0

    def add_run(self, kept: SampledRun, *, has_manifest: bool) -> None:
        if not has_manifest:
            self._without_manifest[kept.agent] += 1
            return
        agent = self._agents.setdefault(agent_key(kept.agent), _Agent(kept.agent or UNNAMED))
        self._runs += 1
        self._with_late_spans += kept.has_late_spans
        if not kept.chance:
            self._without_chance += 1
        elif kept.chance == 1:
            agent.certain += 1
        else:
            agent.sampled_runs += 1
            agent.sampled.add(kept.key[0], 1 / kept.chance)

    def add_scores(self, kept: SampledRun, scores: Sequence[Score]) -> None:
        """Of measurements that share a name, the one with the worst label counts."""
        by_name: dict[str, Score] = {}
        for score in scores:
            by_name[score.name] = min(by_name.get(score.name, score), score, key=lambda s: _WORST_FIRST.index(s.label))
        for name, score in by_name.items():
            self._agents[agent_key(kept.agent)].measurements[name].add(kept, score)

    def report(self, unkept: Mapping[str, int], deleted_before: float | None) -> Report:
        items, notes = list[Item](), list(self._notes(deleted_before))
        for key, agent in sorted(self._agents.items()):
            unseen = agent.unseen(unkept.get(key, 0))
            items += agent.items(unseen)
            if unseen:
                notes.append(
                    f"No kept run stands for {unseen:.0%} of the runs of '{agent.name}', so the intervals allow for "
                    "any result on those. Too few runs that passed were kept: raise keep_runs_sample."
                )
        return Report(items=items, kept_runs=self._runs, notes=notes)

    def _notes(self, deleted_before: float | None) -> Iterator[str]:
        if deleted_before is not None:
            start = datetime.fromtimestamp(deleted_before, UTC)
            yield (
                f"The figures are of runs since {start:%Y-%m-%d %H:%M} UTC. Older ones were deleted, by keep_runs_for "
                "or keep_runs_limit."
            )
        if self._without_chance:
            yield (
                f"Release 0.1.0 kept {self._without_chance:,} of these runs, and did not record by what chance. They "
                "are in the counts, but not in the rates."
            )
        if self._with_late_spans:
            yield f"Spans came too late for {counted(self._with_late_spans, 'run')}, so checks that need them skip."
        if self._without_manifest:
            agents = listed(f"'{agent}'" for agent in self._without_manifest)
            yield f"Not scored, since no manifest is for {agents}: {counted(self._without_manifest.total(), 'run')}."
