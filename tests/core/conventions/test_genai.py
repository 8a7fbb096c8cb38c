"""The forms of the GenAI conventions, and the providers' shapes that travel in them."""

import json

import pytest

from support.telemetry import Trace, key_values

ASKED = [{"role": "user", "parts": [{"type": "text", "content": "Why?"}]}]
THOUGHT = {"type": "reasoning", "content": "Hmm."}
ANSWERED = [{"role": "assistant", "parts": [THOUGHT, {"type": "text", "content": "Because."}]}]
DETAILS = "gen_ai.client.inference.operation.details"
MESSAGES = {"gen_ai.input.messages": ASKED, "gen_ai.output.messages": ANSWERED}
ONE_EACH = [("gen_ai.user.message", {"content": "Why?"}), ("gen_ai.choice", {"message": {"content": "Because."}})]


def chat_with(attributes=None, events=(), logs=()):
    trace = Trace()
    chat = trace.chat(trace.agent(), attributes)
    for name, fields in events:
        chat.events.add(name=name, attributes=key_values(fields))
    for name, body in logs:
        trace.log(chat, name, body)
    return trace


@pytest.mark.parametrize(
    "carrier",
    [
        {"attributes": MESSAGES},
        {"attributes": {key: json.dumps(value) for key, value in MESSAGES.items()}},
        {"attributes": {"gen_ai.prompt": "Why?", "gen_ai.completion": "Because."}},
        {"attributes": {"events": json.dumps([{"event.name": name} | body for name, body in ONE_EACH])}},
        {"events": [(DETAILS, MESSAGES)]},
        {"events": [(name, {"gen_ai.event.content": json.dumps(body)}) for name, body in ONE_EACH]},
        {
            "events": [
                ("gen_ai.content.prompt", {"gen_ai.prompt": '[{"role": "user", "content": "Why?"}]'}),
                ("gen_ai.content.completion", {"gen_ai.completion": "Because."}),
            ]
        },
        {"logs": [(DETAILS, MESSAGES)]},
        {"logs": ONE_EACH},
        {"logs": [(name, json.dumps(body)) for name, body in ONE_EACH]},
        {"attributes": MESSAGES, "events": ONE_EACH, "logs": ONE_EACH},
        {"attributes": {key: json.dumps(value)[:-9] for key, value in MESSAGES.items()}, "logs": ONE_EACH},
    ],
)
def test_every_carrier_gives_the_same_messages_once(carrier):
    run = chat_with(**carrier).run()
    content = run.content(run.model_calls[0].span)

    assert (run.input, run.output, len(content.sent), len(content.received)) == ("Why?", "Because.", 1, 1)


@pytest.mark.parametrize(
    "carrier",
    [
        {"attributes": {key: json.dumps(value)[:-9] for key, value in MESSAGES.items()}},
        {"events": [("gen_ai.user.message", {"content": '[{"text": "Wh'}), ("gen_ai.choice", {"message": '[{"te'})]},
        {"logs": [("gen_ai.user.message", {"content": "<elided>"}), ("gen_ai.choice", {"content": "<elided>"})]},
    ],
)
def test_content_that_is_cut_off_or_elided_is_not_captured(carrier):
    run = chat_with(**carrier).run()

    assert (run.input, run.output) == (None, None)


@pytest.mark.parametrize(
    ("asking", "handing_back"),
    [
        pytest.param(
            {"tool_calls": [{"id": "a", "function": {"name": "get", "arguments": '{"n": 1}'}}]},
            {"role": "tool", "id": "a", "content": "one"},
            id="openai",
        ),
        pytest.param(
            {"content": [{"type": "tool_use", "id": "a", "name": "get", "input": {"n": 1}}]},
            {"content": [{"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "one"}]}]},
            id="anthropic",
        ),
        pytest.param(
            {"content": [{"toolUse": {"toolUseId": "a", "name": "get", "input": {"n": 1}}}]},
            {"content": [{"toolResult": {"toolUseId": "a", "content": [{"text": "one"}]}}]},
            id="bedrock",
        ),
        pytest.param(
            {"content": {"role": "model", "parts": [{"function_call": {"name": "get", "args": {"n": 1}}}]}},
            {"content": {"role": "user", "parts": [{"function_response": {"name": "get", "response": "one"}}]}},
            id="gemini",
        ),
    ],
)
def test_each_providers_tool_exchange_is_read(asking, handing_back):
    trace = chat_with(logs=[("gen_ai.choice", {"message": asking})])
    trace.log(trace.chat(trace.spans[0]), "gen_ai.user.message", handing_back)

    assert [(c.name, c.arguments, c.result, c.span) for c in trace.run().tool_calls] == [("get", {"n": 1}, "one", None)]


def test_an_answer_that_is_a_json_list_stays_text():
    answer = '[{"service": "checkout", "text": "slow"}]'

    assert chat_with(logs=[("gen_ai.choice", {"message": {"content": answer}})]).run().output == answer


def test_a_call_from_before_operation_names_is_read():
    trace = Trace()
    old = {"gen_ai.system": "openai", "gen_ai.request.model": "m", "gen_ai.usage.prompt_tokens": "12"}
    trace.span("chat m", None, old | {"gen_ai.usage.completion_tokens": -1})

    assert (trace.run().input_tokens, trace.run().output_tokens) == (12, None)


def test_embeddings_alone_are_no_run():
    trace = Trace()
    trace.chat(None, {"gen_ai.operation.name": "embeddings"})

    assert trace.runs() == []
