import json

from support.telemetry import Trace


def operation(trace, name, parent=None, attributes=None):
    return trace.span(name, parent, {"ai.operationId": name} | (attributes or {}))


def test_a_stream_in_the_older_spelling_is_read():
    trace = Trace()
    prompt = {"messages": [{"role": "user", "content": "Hi."}, {"role": "user", "content": "Why?"}]}
    root = operation(trace, "ai.streamText", None, {"ai.prompt": json.dumps(prompt), "ai.response.text": "Because."})
    calls = [{"toolCallType": "function", "toolCallId": "a", "toolName": "get", "args": '{"n": 1}'}]
    reply = {"ai.usage.promptTokens": 100, "ai.response.toolCalls": json.dumps(calls), "ai.response.id": "r-1"}
    stream = operation(trace, "ai.streamText.doStream", root, reply)
    operation(trace, "ai.toolCall", stream, {"ai.toolCall.name": "get", "ai.toolCall.result": '{"up": true}'})
    run = trace.run()

    assert (run.agent, run.input, run.output, run.input_tokens, run.response_id) == (
        None,
        "Why?",
        "Because.",
        100,
        "r-1",
    )
    assert [(call.call_id, call.arguments, call.result) for call in run.tool_calls] == [("a", {"n": 1}, {"up": True})]


def test_a_stream_that_broke_off_failed():
    trace = Trace()
    operation(trace, "ai.streamText", None, {"ai.response.finishReason": "error"})

    assert trace.run().outcome == "error"


def test_with_outputs_switched_off_a_stop_for_tools_means_missing_calls():
    trace = Trace()
    root = operation(trace, "ai.generateText")
    operation(trace, "ai.generateText.doGenerate", root, {"ai.response.finishReason": "tool-calls"})

    assert trace.run().tool_calls_missing


def test_an_embedding_is_no_run():
    trace = Trace()
    operation(trace, "ai.embed.doEmbed", operation(trace, "ai.embed"))

    assert trace.runs() == []
