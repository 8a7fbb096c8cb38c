import json

import pytest

from support.telemetry import Trace


def dspy(trace, name, parent, kind, given, returned):
    content = {"input.value": json.dumps(given), "output.value": json.dumps(returned)}
    return trace.span(name, parent, {"openinference.span.kind": kind, "output.mime_type": "application/json"} | content)


@pytest.fixture
def trace():
    return Trace(scope="openinference.instrumentation.dspy")


@pytest.mark.parametrize(("returned", "calls"), [({"form": "a"}, []), ("Filed as 12.", ["submit"])])
def test_a_users_own_submit_is_a_call(trace, returned, calls):
    root = dspy(trace, "ReAct.forward", None, "CHAIN", {"input_args": {"question": "Go"}}, {"answer": "Done"})
    dspy(trace, "submit.__call__", root, "TOOL", {"kwargs": {"form": "a"}}, returned)

    assert [call.name for call in trace.run().tool_calls] == calls


def test_several_fields_are_json_without_the_workings(trace):
    dspy(trace, "ChainOfThought.forward", None, "CHAIN", {"a": "é", "b": 2}, {"reasoning": "Hm.", "label": "spam"})
    run = trace.run()

    assert (run.agent, run.input, run.output) == (None, '{"a": "é", "b": 2}', "spam")


def test_steps_under_the_applications_span_are_one_run(trace):
    root = trace.span("handle")
    for _ in range(2):
        dspy(trace, "LM.__call__", dspy(trace, "Predict.forward", root, "CHAIN", {}, {}), "LLM", {}, ["Hello"])

    assert len(trace.run().model_calls) == 2
