import json

import pytest

from support.telemetry import Trace


def span(trace, kind, name, parent=None, attributes=None, **fields):
    return trace.span(name, parent, {"openinference.span.kind": kind} | (attributes or {}), **fields)


def asks(*names):
    prefix = "llm.output_messages.0.message"
    attributes = {f"{prefix}.role": "assistant", "llm.finish_reason": "tool_calls"}
    for index, name in enumerate(names):
        attributes[f"{prefix}.tool_calls.{index}.tool_call.function.name"] = name
        attributes[f"{prefix}.tool_calls.{index}.tool_call.function.arguments"] = json.dumps({"n": index})
    return attributes


def test_more_than_ten_parallel_requests_keep_their_order():
    trace = Trace()
    span(trace, "LLM", "chat", None, asks(*["get"] * 12))

    assert [call.arguments["n"] for call in trace.run().tool_calls] == list(range(12))


def test_a_graph_step_called_agent_starts_no_run_of_its_own():
    trace = Trace()
    graph = span(trace, "CHAIN", "LangGraph")
    step = {"metadata": json.dumps({"langgraph_node": "agent"})}
    for _ in range(2):
        span(trace, "LLM", "ChatOpenAI", span(trace, "AGENT", "agent", graph, step))

    assert (trace.run().span_id, trace.run().agent) == (graph.span_id.hex(), None)


def test_a_langchain_agent_is_named_though_its_name_does_not_say_agent():
    trace = Trace()
    root = span(trace, "CHAIN", "triage", None, {"metadata": json.dumps({"lc_agent_name": "triagé"})})
    span(trace, "LLM", "ChatOpenAI", root)

    assert (trace.run().span_id, trace.run().agent) == (root.span_id.hex(), "triagé")


def test_a_handoff_is_neither_a_tool_call_nor_a_missing_one():
    trace = Trace()
    root = span(trace, "AGENT", "lead")
    span(trace, "LLM", "chat", root, asks("transfer_to_billing"))
    assert [call.name for call in trace.run().tool_calls] == ["transfer_to_billing"]

    span(trace, "TOOL", "handoff to billing", root)
    assert (trace.run().tool_calls, trace.run().tool_calls_missing) == ([], False)


def test_hidden_and_cut_off_values_are_not_captured():
    trace = Trace()
    root = span(trace, "AGENT", "lead", None, {"input.value": "__REDACTED__", "output.value": '{"messages": [{"ty'})
    span(trace, "TOOL", "get", root, {"tool.name": "get", "input.value": '{"n', "output.value": "__REDACTED__"})
    run = trace.run()

    assert (run.input, run.output, run.tool_calls[0].arguments, run.tool_calls[0].result) == (None, None, None, None)


def test_cost_and_content_parts_are_read():
    trace = Trace()
    prefix = "llm.input_messages.0.message"
    parts = {
        f"{prefix}.role": "user",
        f"{prefix}.contents.0.message_content.type": "image",
        f"{prefix}.contents.1.message_content.type": "text",
        f"{prefix}.contents.1.message_content.text": "What is this?",
    }
    span(trace, "LLM", "chat", None, parts | {"llm.cost.total": 0.25})

    assert (trace.run().input, trace.run().cost_usd) == ("What is this?", 0.25)


@pytest.mark.parametrize("limit", [70, 100])
def test_a_graphs_steps_are_no_agents_when_their_metadata_is_cut_off(limit):
    inherited = {"lc_agent_name": "ops", "thread_id": "0" * 36}
    trace = Trace()
    graph = span(trace, "CHAIN", "ops", None, {"metadata": json.dumps(inherited)[:limit]})
    for kind, name in (("CHAIN", "model"), ("AGENT", "agent")):
        metadata = json.dumps(inherited | {"langgraph_step": 1, "langgraph_node": name})[:limit]
        span(trace, "LLM", "chat", span(trace, kind, name, graph, {"metadata": metadata}))
    run = trace.run()

    assert (run.agent, run.span_id, run.own_agents) == ("ops", graph.span_id.hex(), [])
