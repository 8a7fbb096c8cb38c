import pytest
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from pydantic import ValidationError

from support.chats import FEW_CALLS, manifest_text, turn
from tracescore.core.dimensions import configured_dimensions, standard_dimensions
from tracescore.core.otlp.span import Origin
from tracescore.exporter.destinations.backend import metadata
from tracescore.exporter.destinations.events import as_logs
from tracescore.service.settings import Settings


def run_with(root=None, resource=None):
    run = turn("chat", 0, "lookup", attributes=root).run()
    pairs = turn("chat", 0, attributes=resource).root.attributes
    run.root.origin = Origin(Resource(attributes=pairs).SerializeToString(), b"", is_log=False)
    return run


def test_the_root_outranks_the_resource_and_values_are_cut():
    resource = {
        "deployment.environment": "prod",
        "service.version": "v1",
        "app.tenant": "shared",
        "app.zone": "z" * 500,
    }
    plain = standard_dimensions(run_with(resource=resource))
    run = run_with({"gen_ai.agent.version": 2, "app.tenant": "own"}, resource)
    names = {"tenant": "app.tenant", "zone": "app.zone", "tool": "gen_ai.tool.name", "absent": "absent"}

    assert plain == {"environment": "prod", "release": "v1", "model": run.model_calls[0].model}
    assert standard_dimensions(run)["release"] == "2"
    assert configured_dimensions(run, names) == {"tenant": "own", "zone": "z" * 99 + "…", "tool": "lookup"}


def test_a_conversations_score_has_its_last_turns_dimensions_and_exports_them(pipeline):
    service = pipeline(
        manifest_text(FEW_CALLS), settings={"dimensions": {"tenant": "app.tenant"}, "keep_runs_for": "0s"}
    )
    service.send(turn("chat", 0, "lookup", attributes={"app.tenant": "acme", "gen_ai.agent.version": "v2"}))
    service.wait(30)
    service.crash()
    service.wait(7200)
    [score] = service.scores
    [record] = as_logs([score]).resource_logs[0].scope_logs[0].log_records

    assert (score.scope, score.row()["dimensions"]["release"]) == ("conversation", "v2")
    assert {pair.key: pair.value.string_value for pair in record.attributes}["tracescore.dimension.tenant"] == "acme"
    assert metadata(score)["dimension_tenant"] == "acme"


@pytest.mark.parametrize("given", [{"agent": "a"}, {"Ten ant": "a"}, {"tenant": ""}, {f"d{n}": "a" for n in range(9)}])
def test_unusable_dimensions_are_refused(given):
    with pytest.raises(ValidationError):
        Settings(dimensions=given)
