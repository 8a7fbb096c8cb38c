"""Whatever telemetry holds, reading it gives values of the promised types and never raises."""

import json
import random

import pytest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from support.telemetry import FIXTURES, any_value
from tracescore.cli.run_report import report_traces
from tracescore.core.otlp.attributes import plain
from tracescore.core.run.document import run_document
from tracescore.receiver.files import read_traces, runs_in
from tracescore.scorers.manifests.manifest_set import Manifests

ODD = [[], {}, "", "[", '[{"', "\x1b[2J", 0, -1, 2**62, 1e308, float("nan"), True, [[]], [1], {"type": []}, {"0": {}}]
KEEPS_THE_RUN = ("gen_ai.operation.name", "openinference.span.kind", "ai.operationId", "traceloop.span.kind")


def damaged(value, rng):
    """The value with some of its parts replaced, looking inside JSON text too."""
    if rng.random() < 0.06:
        return rng.choice(ODD)
    if isinstance(value, dict):
        return {key: damaged(item, rng) for key, item in value.items()}
    if isinstance(value, list):
        return [damaged(item, rng) for item in value]
    if not isinstance(value, str) or not value.startswith(("{", "[")):
        return value
    if rng.random() < 0.1:
        return value[: rng.randrange(len(value))]
    try:
        return json.dumps(damaged(json.loads(value), rng))
    except ValueError:
        return value


def damage(holder, rng):
    for pair in holder.attributes:
        if pair.key not in KEEPS_THE_RUN and rng.random() < 0.05:
            pair.key += rng.choice([".0", ".x", ".²", "." * 2000])
        elif pair.key not in KEEPS_THE_RUN:
            pair.value.CopyFrom(otlp_value(b"\xff" if rng.random() < 0.02 else damaged(plain(pair.value), rng)))


def otlp_value(value):
    if isinstance(value, list):
        return AnyValue(array_value={"values": [otlp_value(item) for item in value]})
    return AnyValue() if value is None else any_value(value)


def damaged_record(origin, encoded, rng):
    item = (LogRecord if origin.is_log else Span).FromString(encoded)
    for holder in [item] if origin.is_log else [item, *item.events]:
        damage(holder, rng)
    if origin.is_log:
        item.body.CopyFrom(otlp_value(damaged(plain(item.body), rng)))
    return origin, item.SerializeToString()


def check_types(run):
    json.dumps(run_document(run), allow_nan=False)
    assert all(isinstance(text, str | None) for text in (run.agent, run.input, run.output, run.response_id))
    assert isinstance(run.tool_calls_missing, bool)
    for call in run.tool_calls:
        assert isinstance(call.name, str)
        assert isinstance(call.arguments, dict | None)
    assert all(isinstance(tool.parameters, dict | None) for tool in run.tool_definitions.values())
    for content in map(run.content, run.spans):
        assert all(isinstance(m.text, str | None) for m in (*(content.sent or ()), *(content.received or ())))


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("frameworks/*.gz")), ids=lambda path: path.name)
def test_damaged_recordings_are_read(path):
    rng, manifests, read = random.Random(path.name), Manifests.load(None), 0
    for trace_id, records in list(read_traces([path], pytest.fail))[:5]:
        records = [damaged_record(origin, encoded, rng) for origin, encoded in records]
        for run in runs_in(trace_id, records, ()):
            check_types(run)
            read += 1
        assert "\x1b[2J" not in "".join(report_traces([(trace_id, records)], manifests))
    assert read
