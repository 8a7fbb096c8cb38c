import json
import socket

import pytest

from support.commands import manifest_of, score_with
from support.scoring import brief, run_calling
from support.telemetry import Trace
from tracescore.common.errors import UserError

SCHEMA = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "required": ["service"],
    "properties": {"service": {"type": "string", "pattern": "^(a+)+$"}},
    "patternProperties": {"^(x+)+$": {"type": "integer"}},
    "additionalProperties": False,
}


def run_offering(schema, arguments):
    definitions = json.dumps([{"type": "function", "name": "get", "parameters": schema}])
    return run_calling(("get", arguments), attributes={"gen_ai.tool.definitions": definitions})


def test_good_arguments_pass():
    assert brief(score_with("tool_arguments", run_offering(SCHEMA, {"service": "aa", "xx": 1}))) == "pass"


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({}, "'service' is missing"),
        ({"service": ["secret"]}, "'service' breaks type"),
        ({"service": "a" * 5000 + "!"}, "'service' breaks pattern"),
        ({"service": "a", "x" * 5000 + "!": 1}, "the arguments break additionalProperties"),
        ({"service": "a", "xx": "secret"}, "the arguments break type"),
    ],
)
def test_bad_arguments_fail_without_being_quoted(arguments, problem):
    score = score_with("tool_arguments", run_offering(SCHEMA, arguments))
    assert (brief(score), score.explanation) == ("fail invalid_arguments", f"get: {problem} (1 call)")


@pytest.mark.parametrize(("target", "label"), [("a", "pass"), ("b", "pass"), ("c", "fail")])
def test_a_tool_may_have_several_schemas_in_one_run(target, label):
    trace = Trace()
    root = trace.agent()
    for allowed in "ab":
        definition = {"name": "transfer", "parameters": {"properties": {"to": {"const": allowed}}}}
        trace.chat(root, {"gen_ai.tool.definitions": json.dumps([definition])})
    trace.tool("transfer", root, arguments={"to": target})
    assert score_with("tool_arguments", trace.run()).label == label


def test_the_manifest_outranks_the_telemetry():
    schemas = {"*": {"required": ["other"]}, "get": {"type": "object"}}
    assert brief(score_with("tool_arguments", run_offering(SCHEMA, {}), schemas=schemas)) == "pass"


def test_without_telemetry_only_the_given_tools_are_checked():
    run = run_calling(("get", {"service": "a"}), "other")
    assert brief(score_with("tool_arguments", run, schemas={"get": SCHEMA}, from_telemetry=False)) == "pass"
    assert brief(score_with("tool_arguments", run, schemas={"get": SCHEMA})) == "skip no_arguments"


@pytest.mark.parametrize(
    "schema", [None, {"type": 7}, {"$ref": "#"}, {"$ref": "#/nowhere"}, {"properties": {"a": {"pattern": "(?=x)"}}}]
)
def test_an_unusable_schema_skips(schema):
    assert brief(score_with("tool_arguments", run_offering(schema, {"a": "x"}))) == "skip no_schema"


def test_references_are_never_followed_outside_the_schema(tmp_path):
    (tmp_path / "any.json").write_text("{}")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for target in ((tmp_path / "any.json").as_uri(), f"http://127.0.0.1:{server.getsockname()[1]}/any.json"):
            assert brief(score_with("tool_arguments", run_offering({"$ref": target}, {}))) == "skip no_schema"
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("options", "lane"),
    [
        ({}, "isolated"),
        ({"from_telemetry": False, "schemas": {"get": SCHEMA}}, "inline"),
        ({"from_telemetry": False, "schemas": {"get": {"anyOf": [{"$ref": "#"}]}}}, "isolated"),
    ],
)
def test_lanes(options, lane):
    assert manifest_of({"scorer": "tool_arguments"} | options).measurements[0].scorer.lane == lane


@pytest.mark.parametrize("schema", [{"type": "text"}, {"pattern": "(?=x)"}])
def test_a_bad_schema_in_a_manifest_is_refused(schema):
    with pytest.raises(UserError, match=r"schemas\.get: not a valid JSON Schema at"):
        manifest_of({"scorer": "tool_arguments", "schemas": {"get": schema}})
