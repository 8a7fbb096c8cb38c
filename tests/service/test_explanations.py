"""`explanations: false`, from the config file to what leaves the real process."""

import json

import pytest

from support.processes import eventually
from support.telemetry import fullsend_trace


@pytest.mark.parametrize("default", [False, True])
def test_a_destination_follows_the_services_setting_unless_it_has_its_own(serve, stand_in, default):
    destinations = [
        {"type": "otlp", "name": "follows", "endpoint": f"{stand_in.url}/follows"},
        {"type": "otlp", "name": "own", "endpoint": f"{stand_in.url}/own", "explanations": not default},
    ]
    config = json.dumps({"explanations": default, "destinations": destinations})
    service = serve(config=config, env={"OTEL_EXPORTER_OTLP_ENDPOINT": stand_in.url})

    service.send(fullsend_trace().request())

    explanation = service.wait_for_rows(2)[0]["explanation"].encode()
    eventually(lambda: len(stand_in.received) == 3)
    explained = {request.path: explanation in request.body for request in stand_in.received}
    assert explained == {"/follows": default, "/v1/traces": default, "/own": not default}
