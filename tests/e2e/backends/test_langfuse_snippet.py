"""The real Collector on the shipped Langfuse snippet. A stand-in takes Langfuse's place."""

import base64
import json

import jsonschema

from support.processes import eventually, http
from support.service import Tracescore
from support.stand_in import Answer
from support.systems import REPOSITORY, Collector
from support.telemetry import FIXTURES, fullsend_trace

TRACES, SCORES = "/api/public/otel/v1/traces", "/api/public/scores"


def test_spans_and_scores_go_to_langfuses_routes_under_one_key(tmp_path, stack, stand_in):
    stand_in.answer = lambda request: Answer(202, {"message": "Accepted"}) if request.path == SCORES else Answer()
    entry = {"name": "langfuse", "type": "langfuse", "endpoint": stand_in.url, "public_key": "pk", "secret_key": "sk"}
    service = Tracescore(tmp_path, config=json.dumps({"destinations": [entry]}))
    env = {"LANGFUSE_ENDPOINT": stand_in.url, "LANGFUSE_AUTH": base64.b64encode(b"pk:sk").decode()}
    snippet = REPOSITORY / "examples" / "collector" / "langfuse.yaml"
    collector = stack.enter_context(Collector(tmp_path, tracescore=service.grpc, overlays=[snippet], env=env))
    service.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://{collector.scores_http}"
    stack.enter_context(service)
    trace = fullsend_trace()

    headers = {"Content-Type": "application/x-protobuf"}
    http.post(f"http://{collector.http}/v1/traces", trace.request().SerializeToString(), headers=headers)

    def sent_to(path):
        return [request for request in list(stand_in.received) if request.path == path]

    eventually(lambda: sum(len(request.spans()) for request in sent_to(TRACES)) == len(trace.spans) + 2, 120)
    [request] = eventually(lambda: sent_to(SCORES), 120)
    jsonschema.validate(request.json(), json.loads((FIXTURES / "langfuse/create-scores.schema.json").read_text()))
    assert [score["observationId"] for score in request.json()] == [trace.root.span_id.hex()] * 2
    assert {request.headers["authorization"] for request in stand_in.received} == {f"Basic {env['LANGFUSE_AUTH']}"}
    assert {request.headers["x-langfuse-ingestion-version"] for request in sent_to(TRACES)} == {"4"}
