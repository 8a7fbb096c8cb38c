import json

import pytest
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from support.telemetry import EPOCH_NS, FIXTURES, key_values
from tracescore.common.errors import UserError

DOWNLOAD = (FIXTURES / "jaeger.json").read_bytes()
TRACE_ID = bytes.fromhex("00000000000000000a1b2c3d4e5f6071")


@pytest.fixture
def reply():
    return json.loads(DOWNLOAD)


def test_tags_logs_and_references_become_the_fields_that_they_stood_for(read, reply):
    [(_, root), (origin, chat)], problems = read(json.dumps(reply).encode())
    root = Span.FromString(root)
    assert (root.kind, root.status.code, root.parent_span_id) == (Span.SPAN_KIND_SERVER, Status.STATUS_CODE_OK, b"")
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.response.finish_reasons": ["stop"], "text": '["stop"]'}
    attributes |= {"flag": False, "large": 2**53 + 1, "ratio": 1.0, "bytes": b"\0\1", "error": "overloaded"}
    exception = key_values({"exception.type": "Overloaded"})
    assert Span.FromString(chat) == Span(
        trace_id=TRACE_ID,
        span_id=(0xB2).to_bytes(8),
        parent_span_id=root.span_id,
        name="chat",
        start_time_unix_nano=EPOCH_NS + 2000,
        end_time_unix_nano=EPOCH_NS + 5000,
        attributes=key_values(attributes),
        dropped_attributes_count=7,
        dropped_events_count=8,
        events=[{"name": "exception", "time_unix_nano": EPOCH_NS + 3000, "attributes": exception}],
        links=[{"trace_id": TRACE_ID, "span_id": (9).to_bytes(8)}],
        status={"code": Status.STATUS_CODE_ERROR, "message": "no capacity"},
    )
    assert InstrumentationScope.FromString(origin.scope) == InstrumentationScope(name="library", version="2")
    assert (origin.attributes.to_dict(), problems) == ({"service.name": "ops", "service.version": "3"}, [])


def test_a_download_a_reply_and_one_trace_of_it_read_the_same(read, reply):
    forms = (json.dumps(reply), json.dumps(reply, indent=2), json.dumps(reply["data"][0], indent=2))
    assert all(read(form.encode()) == read(DOWNLOAD) for form in forms)


@pytest.mark.parametrize(
    "damage",
    [
        {"spanID": "xyz"},
        {"spanID": "1" * 18},
        {"processID": "p9"},
        {"startTime": None},
        {"duration": 1e300},
        {"tags": {"a": 1}},
        {"tags": [{"key": "a", "type": "int64", "value": 1.5}]},
        {"tags": [{"key": "a", "type": "decimal", "value": 1}]},
    ],
)
def test_a_bad_span_costs_only_itself_and_is_reported(read, reply, damage):
    reply["data"][0]["spans"][1] |= damage
    records, [problem] = read(json.dumps(reply).encode())
    assert (len(records), problem.startswith("line 1: of its records, 1 ")) == (1, True)


def test_an_error_in_a_reply_is_reported(read, reply):
    reply["errors"] = [{"code": 404, "msg": "trace not found"}]
    records, [problem] = read(json.dumps(reply).encode())
    assert (len(records), "trace not found" in problem) == (2, True)
    for empty in (reply | {"data": None}, {"error": {"httpCode": 404, "message": "trace not found"}}):
        with pytest.raises(UserError, match="trace not found"):
            read(json.dumps(empty).encode())
