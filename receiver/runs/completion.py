"""The decision that a run has ended: a pure function of a trace's spans and of the time that is passed in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from types import MappingProxyType
from typing import NamedTuple

from tracescore.core.otlp.records import Record, records_of
from tracescore.core.otlp.span import LogRecord, Role, Span
from tracescore.core.run import Cause, Run, in_start_order
from tracescore.core.run.decoding import decode
from tracescore.core.run.judge_calls import is_judge_call
from tracescore.core.selector import SpanSelector
from tracescore.core.trace_memory import TraceMemory
from tracescore.receiver.runs.holes import Holes
from tracescore.receiver.runs.roots import Candidate, Grouping, can_be_root, group_by_run, has_named_root

MAX_WAIT = 30.0
"""The longest that a busy trace or a hole delays a run, and how long plain spans wait for an agent under them."""
BUSY_INTERVAL = 10.0
"""How often a trace that never goes quiet is examined."""


@dataclass(frozen=True)
class Rules:
    settle: float = 2.0
    selectors: Sequence[SpanSelector] = ()
    max_spans: int = 100_000
    max_bytes: int = 256 * 2**20


class Timing(NamedTuple):
    now: float = 0.0
    last_arrival: float = 0.0
    first_unexamined_at: float = 0.0
    """When the first span arrived that no earlier examination saw."""
    known_since: Mapping[bytes, float] = MappingProxyType({})
    """For each root that an earlier examination held back, when it became known."""
    final: Cause | None = None
    """Set when the trace will not be waited for any longer."""


@dataclass(slots=True)
class Examination:
    runs: list[Run] = field(default_factory=list)
    remaining: list[Record] = field(default_factory=list)
    remember: TraceMemory = field(default_factory=TraceMemory)
    late: int = 0
    dropped: int = 0
    """Spans and log records that belong to no run."""
    known_since: dict[bytes, float] = field(default_factory=dict)
    deadline: float | None = None
    """When to look again even if nothing arrives."""
    any_span_may_end_a_run: bool = False
    """Any new span might end a run, not only one that looks like a root."""
    waiting: bool = False
    """An agent span has ended, but its ancestors have not arrived."""
    only_plain_traffic: bool = False
    """Nothing that remains shows any sign of an agent."""


def examine(
    trace_id: bytes, records: Sequence[Record], memory: TraceMemory, timing: Timing, rules: Rules
) -> Examination:
    """Close the runs that have ended, and say what stays in the buffer."""
    spans, logs = decode(records)
    grouping = group_by_run(spans, memory, rules.selectors, final=timing.final is not None)
    result = Examination(late=len(grouping.late))
    if grouping.late:
        result.remember.closed = {span.span_id for span in grouping.late}
        result.remember.missing_parent_ids = set(grouping.missing_parent_ids)
        result.remember.parents_of_closed_agents = {
            span.parent_id for span in grouping.late if _is_missing_sub_agent(span, memory, grouping)
        }

    held, idle_roots = _close_runs(trace_id.hex(), grouping, timing, rules, result)
    if parents_of_closed_agents := memory.parents_of_closed_agents | result.remember.parents_of_closed_agents:
        for run in result.runs:
            run.incomplete |= any(span.span_id in parents_of_closed_agents for span in run.spans)
    held += _close_the_rest(trace_id.hex(), grouping, idle_roots, memory, timing, rules, result)
    result.remember.under_local_root = grouping.under_local_root.difference([span.span_id for span in held])
    result.remaining = records_of([*held, *_share_logs(logs, memory, timing, rules, result)])
    result.runs = [run for run in result.runs if not is_judge_call(run)]
    result.any_span_may_end_a_run = bool(memory or result.remember or grouping.runs or grouping.under_local_root)
    return result


def _close_runs(
    trace_id: str, grouping: Grouping, timing: Timing, rules: Rules, result: Examination
) -> tuple[list[Span], list[Span]]:
    """Returns the spans of runs that must wait, and those under selected roots that show no agent's work."""
    holes, has_unowned_work = Holes(grouping), bool(grouping.orphans) and _shows_an_agent(grouping.unowned)
    held: list[Span] = []
    idle: list[Span] = []
    for run in sorted(grouping.runs, key=attrgetter("root.start_ns", "root.span_id")):
        hole = holes.in_run(run)
        if not _shows_an_agent(run.spans) and not (hole and has_unowned_work):
            idle += run.spans
            continue
        since = timing.known_since.get(run.root.span_id, timing.first_unexamined_at)
        deadline = since + max(MAX_WAIT, BUSY_INTERVAL + rules.settle)
        if cause := _cause(run, hole, deadline, timing, rules):
            spans = in_start_order(run.spans)
            result.runs.append(
                Run(trace_id=trace_id, root=run.root, spans=spans, cause=cause, incomplete=hole, orphaned=run.orphaned)
            )
            result.remember.closed.update([span.span_id for span in spans])
            if run.orphaned:
                result.remember.parents_of_closed_agents.add(run.top.parent_id)
        else:
            held += run.spans
            result.known_since[run.root.span_id] = since
            _look_again_by(deadline, result)
    return held, idle


def _cause(run: Candidate, hole: bool, deadline: float, timing: Timing, rules: Rules) -> Cause | None:
    if _too_large(run.spans, rules):
        return Cause.TOO_LARGE
    if timing.final:
        return timing.final if hole or run.orphaned else Cause.SETTLED
    if not hole and timing.now >= timing.last_arrival + rules.settle:
        return Cause.SETTLED
    return Cause.OVERDUE if timing.now >= deadline else None


def _close_the_rest(
    trace_id: str,
    grouping: Grouping,
    idle: list[Span],
    memory: TraceMemory,
    timing: Timing,
    rules: Rules,
    result: Examination,
) -> list[Span]:
    """Deal with the spans that have no root. Returns those that stay."""
    spans = grouping.unowned + idle
    if not spans:
        return []
    cause = Cause.TOO_LARGE if _too_large(spans, rules) else timing.final
    if not _shows_an_agent(spans):
        return _drop_plain(
            spans, grouping.under_local_root | {span.span_id for span in idle}, bool(cause), timing, result
        )
    if not cause:
        result.waiting = any(map(can_be_root, spans))
        return spans
    ids = {span.span_id for span in spans}
    result.remember.closed |= ids
    result.remember.missing_parent_ids |= {span.parent_id for span in spans if not span.is_local_root} - ids
    result.remember.rootless = True
    if memory.rootless:
        result.late += len(spans)
    else:
        result.runs.append(Run(trace_id=trace_id, root=None, spans=in_start_order(spans), cause=cause, incomplete=True))
    return []


def _drop_plain(spans: list[Span], ended: set[bytes], closing: bool, timing: Timing, result: Examination) -> list[Span]:
    """Plain spans go soon after their local root has ended. Until it has, an agent may yet turn up above them."""
    unfinished = [span for span in spans if span.span_id not in ended]
    if timing.final is Cause.EVICTED:
        result.remember.parents_of_closed_agents.update([span.parent_id for span in unfinished])
    if closing:
        result.dropped += len(spans)
        return []
    # A span that a dialect knows, such as fullsend's `sandbox_create`, may be the first of a run.
    result.only_plain_traffic = not result.known_since and not any(span.convention for span in unfinished)
    if timing.now >= timing.last_arrival + MAX_WAIT:
        result.dropped += len(spans) - len(unfinished)
        return unfinished
    if len(unfinished) < len(spans):
        _look_again_by(timing.last_arrival + MAX_WAIT, result)
    return spans


def _share_logs(
    logs: list[LogRecord], memory: TraceMemory, timing: Timing, rules: Rules, result: Examination
) -> list[LogRecord]:
    """Give each closed run its log records. Returns those that stay."""
    if not logs:
        return []
    shares: dict[bytes, list[LogRecord]] = {}
    for run in result.runs:
        run.logs = []
        shares.update(dict.fromkeys([span.span_id for span in run.spans], run.logs))
    held: list[LogRecord] = []
    for log in logs:
        if log.span_id in shares:
            shares[log.span_id].append(log)
        elif (
            log.span_id in memory.closed
            or log.span_id in memory.missing_parent_ids
            or log.span_id in result.remember.closed
        ):
            result.late += 1
        else:
            held.append(log)
    if timing.final or _too_large(held, rules):
        result.dropped += len(held)
        return []
    result.only_plain_traffic &= not held
    return held


def _is_missing_sub_agent(span: Span, memory: TraceMemory, grouping: Grouping) -> bool:
    was_missing = span.span_id in memory.missing_parent_ids or span.span_id in grouping.missing_parent_ids
    return was_missing and can_be_root(span) and not span.is_local_root


def _shows_an_agent(spans: Sequence[Span]) -> bool:
    return any(span.role is not Role.OTHER or has_named_root(span) for span in spans)


def _too_large(items: Sequence[Span | LogRecord], rules: Rules) -> bool:
    return len(items) > rules.max_spans or sum([len(item.encoded) for item in items]) > rules.max_bytes


def _look_again_by(deadline: float, result: Examination) -> None:
    result.deadline = deadline if result.deadline is None else min(result.deadline, deadline)
