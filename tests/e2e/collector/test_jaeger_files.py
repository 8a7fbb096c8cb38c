"""A trace that is read back from the real Jaeger scores as the original does."""

import grpc
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import TraceServiceStub

from support.commands import json_lines, tracescore
from support.processes import eventually, http
from support.systems import Jaeger
from support.telemetry import EPOCH_NS, SERVER, Trace, key_values, write_traces


def test_both_apis_give_the_runs_and_scores_of_the_original(tmp_path, stack):
    trace = Trace()
    root = trace.agent(kind=SERVER, failed=True, attributes={"flag": False, "large": 2**60, "ratio": 0.5})
    root.events.add(name="exception", time_unix_nano=EPOCH_NS, attributes=key_values({"exception.type": "Timeout"}))
    finish = {"gen_ai.response.finish_reasons": ["tool_calls"]}
    trace.chat(root, finish, asked="Is checkout healthy?")
    for _ in range(4):
        trace.tool("get_status", root, arguments={"service": "checkout"}, error="Timeout")
    jaeger = stack.enter_context(Jaeger(tmp_path))
    TraceServiceStub(stack.enter_context(grpc.insecure_channel(jaeger.otlp))).Export(
        trace.request(), 10, wait_for_ready=True
    )
    eventually(lambda: len(jaeger.spans(trace.id.hex())) == len(trace.spans))

    def results(path):
        return [json_lines(tracescore(command, path, "--json").stdout) for command in ("score", "inspect")]

    scores, runs = results(write_traces(tmp_path / "original", [trace]))
    assert {"outcome", "tool_loop"} <= {row["name"] for row in scores if row["label"] == "fail"}
    for api in ("api/traces", "api/v3/traces"):
        (tmp_path / "reply").write_bytes(http.get(f"http://{jaeger.query}/{api}/{trace.id.hex()}", timeout=10).content)
        assert results(tmp_path / "reply") == [scores, runs]
