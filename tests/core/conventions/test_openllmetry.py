"""OpenLLMetry's older form. The recordings cover the newer one."""

import json

from support.telemetry import Trace


def entity(trace, kind, name, parent=None, given=None, returned=None):
    values = {"input": given, "output": returned}
    recorded = {f"traceloop.entity.{side}": json.dumps(value) for side, value in values.items() if value is not None}
    return trace.span(f"{name}.{kind}", parent, {"traceloop.span.kind": kind, "traceloop.entity.name": name} | recorded)


def chat(trace, parent, attributes):
    usage = {"gen_ai.usage.prompt_tokens": 100, "gen_ai.usage.completion_tokens": 10}
    return trace.span("openai.chat", parent, {"llm.request.type": "chat"} | usage | attributes)


QUESTION = {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": '[{"type": "text", "text": "Why?"}]'}
REQUEST = {
    "gen_ai.completion.0.role": "assistant",
    "gen_ai.completion.0.finish_reason": "tool_calls",
    "gen_ai.completion.0.tool_calls.0.id": "a",
    "gen_ai.completion.0.tool_calls.0.name": "get",
    "gen_ai.completion.0.tool_calls.0.arguments": '{"n": 1}',
    "llm.request.functions.0.name": "get",
    "llm.request.functions.0.parameters": '{"type": "object"}',
}


def test_a_decorated_workflow_is_read():
    trace = Trace()
    agent = entity(trace, "agent", "ops", entity(trace, "workflow", "tickets"))
    chat(trace, agent, QUESTION | REQUEST)
    entity(trace, "tool", "get", agent, {"args": [1], "kwargs": {}}, {"status": "up"})
    chat(trace, agent, QUESTION | {"gen_ai.completion.0.content": "Because."})
    run = trace.run()

    assert (run.convention, run.agent, run.input, run.output) == ("openllmetry", "ops", "Why?", "Because.")
    assert (run.input_tokens, run.output_tokens) == (200, 20)
    assert [(call.name, call.arguments, call.result) for call in run.tool_calls] == [
        ("get", {"n": 1}, {"status": "up"})
    ]
    assert run.tool_definitions["get"].parameters == {"type": "object"}


def test_model_calls_alone_give_the_tool_exchange():
    trace = Trace()
    root = trace.span("handle")
    result = {"gen_ai.prompt.1.role": "tool", "gen_ai.prompt.1.tool_call_id": "a", "gen_ai.prompt.1.content": "one"}
    chat(trace, root, QUESTION | REQUEST)
    chat(trace, root, QUESTION | result)

    assert [(call.name, call.result, call.span) for call in trace.run().tool_calls] == [("get", "one", None)]


def test_entities_alone_give_the_request_answer_and_arguments():
    trace = Trace()
    root = entity(trace, "workflow", "tickets", None, {"args": ["Why?"], "kwargs": {}}, "Because.")
    entity(trace, "tool", "get", root, {"args": [], "kwargs": {"n": 1}})
    entity(trace, "tool", "get", root, {"input_str": "{'n': 2}", "inputs": {"n": 2}, "kwargs": {"tool_call_id": "b"}})
    run = trace.run()

    assert (run.agent, run.input, run.output) == ("tickets", "Why?", "Because.")
    assert [(call.call_id, call.arguments) for call in run.tool_calls] == [(None, {"n": 1}), ("b", {"n": 2})]


def test_an_embedding_is_no_model_call():
    trace = Trace()
    chat(trace, None, {"llm.request.type": "embedding"})

    assert trace.runs() == []
