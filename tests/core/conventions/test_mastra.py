import json

import pytest

from support.telemetry import Trace
from tracescore.scorers.manifests.conditions import Condition


def agent_run(given, returned):
    trace = Trace()
    texts = [
        value if isinstance(value, str) else json.dumps(value, separators=(",", ":")) for value in (given, returned)
    ]
    content = dict(zip(("mastra.agent_run.input", "mastra.agent_run.output"), texts, strict=True))
    trace.agent(attributes={"mastra.span.type": "agent_run"} | content)
    return trace.run()


@pytest.mark.parametrize(
    "given",
    ["Hi", ["Earlier", "Hi"], [{"role": "user", "content": "Hi"}], {"messages": [{"role": "user", "content": "Hi"}]}],
)
def test_each_form_of_request_is_read(given):
    assert agent_run(given, {"text": "Hello"}).input == "Hi"


def test_a_structured_answer_is_json():
    assert agent_run("Hi", {"text": "", "object": {"up": True}}).output == '{"up": true}'


def test_a_suspended_run_is_paused():
    run = agent_run("Restart it.", {"status": "suspended", "reason": "tool-call-approval"})

    assert (run.paused, run.outcome, run.output) == (True, "ok", None)


def test_a_manifest_may_still_call_it_genai():
    run = agent_run("Hi", {"text": "Hello"})

    assert [Condition(convention=name).holds(run, set()) for name in ("mastra", "genai", "adk")] == [True, True, False]
    assert not Condition(not_convention="genai").holds(run, set())
