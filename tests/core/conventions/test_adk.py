from support.telemetry import Trace


def tool(trace, parent, name, arguments, response):
    content = {"llm_request": "{}", "tool_call_args": arguments, "tool_response": response}
    return trace.tool(name, parent, {f"gcp.vertex.agent.{key}": value for key, value in content.items()})


def test_the_span_that_sums_up_parallel_calls_is_no_call():
    trace = Trace()
    root = trace.agent()
    tool(trace, root, "get", '{"n": 1}', '{"result": "one"}')
    tool(trace, root, "list", "{}", '{"items": []}')
    tool(trace, root, "(merged tools)", "N/A", "{}")

    calls = [(call.name, call.arguments, call.result) for call in trace.run().tool_calls]
    assert calls == [("get", {"n": 1}, "one"), ("list", {}, {"items": []})]


def test_with_content_switched_off_arguments_are_absent_and_not_empty():
    trace = Trace()
    tool(trace, trace.agent(), "get", "{}", "{}")
    [call] = trace.run().tool_calls

    assert (call.arguments, call.result) == (None, None)


def test_thoughts_are_not_part_of_the_answer():
    trace = Trace()
    response = '{"content": {"role": "model", "parts": [{"text": "Hmm.", "thought": true}, {"text": "Because."}]}}'
    content = {"gcp.vertex.agent.llm_request": "{}", "gcp.vertex.agent.llm_response": response}
    trace.span("call_llm", trace.agent(), content)

    assert trace.run().output == "Because."
