"""Wherever a partition changes hands, the scores are those of the same spans in a file."""

import random
from contextlib import closing

import pytest

from support.pipeline import Replica
from support.telemetry import Trace, trace_request
from tracescore.scorers.engine.scoring import score_inline

MANIFEST = """\
agent: "*"
measurements:
  - {id: a, scorer: tool_policy, version: 1, rules: [{tool: delete_db, forbid: true}]}
  - {id: b, scorer: outcome, version: 1}
"""


def long_trace(chance):
    """Runs whose spans are interleaved and that close one after another, as (second, service, span)."""
    trace, timeline = Trace(), []
    for number in range(chance.randint(2, 4)):
        # Each has its own span times, or another's children would look like a hole in it.
        times = {"start": 10 * number, "end": 10 * number + 5}
        root, tools = trace.agent(f"agent-{number}", **times), ["read", chance.choice(["read", "delete_db"])]
        starts, ends = chance.randrange(50), 70 + 25 * number + chance.randrange(20)
        calls = [trace.chat(root, **times), *(trace.tool(name, root, **times) for name in tools)]
        timeline += [(chance.randint(starts, ends), chance.choice("abc"), span) for span in calls]
        timeline.append((ends, chance.choice("abc"), root))
    return trace, timeline


def rows(scores):
    return sorted((score.key, score.label, score.explanation) for score in scores)


@pytest.mark.parametrize("seed", range(15))
def test_long_traces_from_several_origins_score_as_in_a_file(tmp_path, ledger_place, seed):
    chance = random.Random(seed)
    traces, timelines = zip(*(long_trace(chance) for _ in range(chance.randint(1, 2))), strict=True)
    timeline = [event for events in timelines for event in events]
    timeline += [(second + chance.randrange(30), *rest) for second, *rest in chance.sample(timeline, 2)]
    with closing(Replica(tmp_path, MANIFEST, place=ledger_place)) as service:
        service.buffer.assign(0)
        now, first_offsets = 0, {}
        for second, origin, span in sorted(timeline, key=lambda event: event[0]):
            service.idle(second - now)
            now = second
            closed = {score.subject.span_id for score in service.scores}
            assert all(service.checkpoint() <= at for root, at in first_offsets.items() if root not in closed)
            first_offsets.setdefault((span.parent_span_id or span.span_id).hex(), len(service.log))
            if closed and chance.random() < 0.4:
                service.rebalance()
            service.write(trace_request([span], origin))
        service.idle(35)
        assert service.checkpoint() == len(service.log)

    runs = [run for trace in traces for run in trace.runs()]
    expected = [score for run in runs for score in score_inline(run, service.manifests.for_run(run)).scores]
    assert rows(service.scores) == rows(expected)


def test_a_forbidden_call_outlasts_a_rebalance_after_its_trace_was_regrouped_on_disk(tmp_path, ledger_place):
    trace = Trace()
    first, second = trace.agent("first", end=5), trace.agent("second", start=10)
    with closing(Replica(tmp_path, MANIFEST, place=ledger_place)) as service:
        service.write(trace_request([trace.chat(first)], "a"))
        service.write(trace_request([trace.tool("delete_db", second, start=11)], "b"))
        service.write(trace_request([trace.tool("read", first)], "a"))
        service.idle(65)
        service.write(trace_request([first], "a"))
        service.idle(3)
        service.rebalance()
        service.write(trace_request([trace.tool("read", second, start=12), second], "b"))
        service.idle(3)
    assert [score.label for score in service.scores if score.name == "tool_policy"] == ["pass", "fail"]
