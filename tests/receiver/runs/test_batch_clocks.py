"""With every process exporting on its own 5 s clock, and default settings, the scores are the file's."""

import math
import random

import pytest

from support.distributed import CLIENT, STOPS, processes, runs_of
from support.pipeline import HOUR
from support.telemetry import EPOCH_NS, REMOTE, SERVER
from tracescore.core.otlp.span import Role
from tracescore.scorers.engine.scoring import score_inline

BATCH_DELAY = 5
MANIFEST = """\
agent: "*"
root: {name: handle}
measurements:
  - {id: a, scorer: outcome, version: 1}
  - {id: b, scorer: tool_policy, version: 1, rules: [{tool: drop, forbid: true}]}
  - {id: c, name: budget, scorer: declarative, version: 1, checks: [{name: tokens, expr: run.input_tokens < 250}]}
"""
KNOWS_PARENT_IS_LOCAL = 0x100


class System:
    """Three processes serving one request. Each step takes time, and ends before the span above it does."""

    def __init__(self, chance):
        self.chance, self.now = chance, 0.0
        self.traces = processes("front", "middle", "back")
        self._work(0, self._start(0, "span", "GET /"), depth=0)

    def _start(self, process, builder, *arguments, **fields):
        fields.setdefault("flags", KNOWS_PARENT_IS_LOCAL)
        self.now += 0.01
        return getattr(self.traces[process], builder)(*arguments, start=self.now, **fields)

    def _end(self, span):
        self.now += 0.01
        span.end_time_unix_nano = EPOCH_NS + int(self.now * 1e9)

    def _work(self, process, parent, depth):
        for _ in range(self.chance.randint(1, 3) if depth < 5 else 0):
            self._step(process, parent, depth + 1)
        self.now += self.chance.choice([0, 0, 0, 1, 4, 40])
        self._end(parent)

    def _step(self, process, parent, depth):
        match self.chance.choice(["chat", "chat", "read", "drop", "agent", "handle", "call", "call", "call"]):
            case "chat":
                self._work(process, self._start(process, "chat", parent, STOPS, kind=CLIENT), depth=math.inf)
            case "agent":
                self._work(process, self._start(process, "agent", f"agent-{depth}", parent), depth)
            case "handle":
                self._work(process, self._start(process, "span", "handle", parent), depth)
            case "call":
                client, callee = self._start(process, "span", "POST", parent, kind=CLIENT), (process + 1) % 3
                self._work(callee, self._start(callee, "span", "POST /", client, kind=SERVER, flags=REMOTE), depth)
                self._end(client)
            case tool:
                self._work(process, self._start(process, "tool", tool, parent), depth + 1)

    def batches(self):
        """The time of each export, with its process and the spans that had ended by then."""
        batches = {}
        for process, trace in enumerate(self.traces):
            phase = self.chance.uniform(0, BATCH_DELAY)
            for span in trace.spans:
                ticks = math.ceil(((span.end_time_unix_nano - EPOCH_NS) / 1e9 - phase) / BATCH_DELAY)
                batches.setdefault((phase + ticks * BATCH_DELAY, process), []).append(span)
        return [(time, self.traces[process], spans) for (time, process), spans in sorted(batches.items())]


def is_inferred_over_an_agent(run):
    return run.root and run.root.role is not Role.AGENT and run.root.name != "handle" and run.with_role(Role.AGENT)


def rows(scores):
    return sorted((score.key, score.label, score.reason or "", score.explanation) for score in scores)


@pytest.mark.parametrize("seed", [*range(20), 34, 82])
def test_live_scores_equal_the_files(pipeline, seed):
    chance = random.Random(seed)
    service, system, now = pipeline(MANIFEST), System(chance), 0
    for time, trace, spans in system.batches():
        service.wait(time - now)
        service.send(trace, spans)
        now = time
        if chance.random() < 0.05:
            service.crash()
    service.wait(40)
    service.clock.sleep(2 * HOUR)
    service.sweep()

    runs = runs_of(system.traces, service.manifests.selectors)
    expected = [score for run in runs for score in score_inline(run, service.manifests.for_run(run)).scores]
    if any(map(is_inferred_over_an_agent, runs)):
        # That agent may have been scored as a run of its own, long before the calls around it made a root above it.
        not_passed = {score.key for score in expected if score.label != "pass"}
        assert not [score for score in service.scores if score.label == "pass" and score.key in not_passed]
    else:
        assert rows(service.scores) == rows(expected)
    assert service.buffer.state().size == 0
