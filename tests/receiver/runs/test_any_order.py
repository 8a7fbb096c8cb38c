"""However spans are ordered, batched and repeated, and wherever the service crashes, the scores are the file's."""

import tempfile
from contextlib import closing
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from support.pipeline import HOUR, Pipeline
from support.telemetry import SERVER, Trace, new_id
from tracescore.scorers.engine.scoring import score_inline

MANIFEST = """\
agent: "*"
measurements:
  - {id: a, scorer: trace_fitness, version: 1}
  - {id: b, scorer: run_health, version: 1}
  - {id: c, scorer: tool_policy, version: 1, rules: [{tool: write, requires: read}]}
"""


@st.composite
def fullsend_traces(draw):
    trace, parent = Trace("fullsend"), draw(st.sampled_from([None, b"dispatch"]))
    for _ in range(draw(st.integers(1, 2))):
        parent = trace.fullsend(parent=parent, tools=draw(st.integers(0, 2)), unmatched=draw(st.booleans()))
    return trace


@st.composite
def tangled_traces(draw):
    """Any tree of agents, calls, plain spans and service boundaries, with some parents lost."""
    trace = Trace()
    for _ in range(draw(st.integers(1, 10))):
        parent = draw(st.sampled_from([*trace.spans, *trace.spans, None, new_id()]))
        match draw(st.sampled_from(["agent", "chat", "read", "write", "plain", "server"])):
            case "agent":
                trace.agent(parent=parent)
            case "chat":
                trace.chat(parent)
            case "plain":
                trace.span("step", parent)
            case "server":
                trace.span("POST /", parent, kind=SERVER)
            case tool:
                trace.tool(tool, parent)
    return trace


@settings(max_examples=40)
@given(st.lists(fullsend_traces() | tangled_traces(), min_size=1, max_size=3), st.randoms(use_true_random=False))
def test_live_scores_equal_the_files(traces, random):
    deliveries = [(trace, span) for trace in traces for span in trace.spans]
    deliveries += random.choices(deliveries, k=random.randrange(len(deliveries)))
    random.shuffle(deliveries)
    limits = {"journal_size": random.choice([2000, 2**20])}
    with tempfile.TemporaryDirectory() as folder, closing(Pipeline(Path(folder), MANIFEST, limits)) as service:
        while deliveries:
            size = random.randint(1, 8)
            batch, deliveries = deliveries[:size], deliveries[size:]
            for trace in traces:
                service.send(trace, [span for owner, span in batch if owner is trace])
                service.wait(0.01)
            if random.random() < 0.1:
                service.crash()
        service.clock.sleep(2)
        service.sweep()
        if random.random() < 0.5:
            service.crash()
        for seconds in (2, 30, 2 * HOUR):
            service.clock.sleep(seconds)
            service.sweep()

    runs = [run for trace in traces for run in trace.runs()]
    expected = [score for run in runs for score in score_inline(run, service.manifests.for_run(run)).scores]
    assert rows(service.scores) == rows(expected)
    assert service.buffer.state().size == 0


def rows(scores):
    return sorted((score.key, score.label, score.value, score.explanation) for score in scores)
