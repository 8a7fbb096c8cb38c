import json

import pytest

from support.damage import damaged
from support.dialogues import calls, dialogue_traces, last_turn, says, user
from support.scoring import brief
from support.telemetry import FIXTURES, Trace
from tracescore.core.otlp.span import Span
from tracescore.receiver.files import read_traces, runs_in
from tracescore.scorers.builtin.answer import Answer

ASK = user("Where is it?")
CALL = '{"name": "get_order", "arguments": {}}'
GENAI = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": json.dumps([ASK])}
OPENINFERENCE = {
    "openinference.span.kind": "LLM",
    "llm.input_messages.0.message.role": "user",
    "llm.input_messages.0.message.content": "Hi",
}
OPENLLMETRY = {"llm.request.type": "chat", "gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "Hi"}
VERCEL = {"ai.operationId": "ai.generateText.doGenerate", "ai.prompt.messages": json.dumps([ASK])}
ADK = {"gen_ai.operation.name": "chat", "gcp.vertex.agent.llm_request": json.dumps({"contents": [ASK]})}
ROLE = {"llm.output_messages.0.message.role": "assistant"}


def verdict(*messages, **options):
    return brief(Answer(**options).score(last_turn(ASK, *messages, tools=[{"name": "get_order"}])))


def in_parts(*parts):
    return {"gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": parts}])}


def body(**message):
    return {"output.value": json.dumps({"choices": [{"message": {"role": "assistant"} | message}]})}


def candidate(*parts):
    return {"gcp.vertex.agent.llm_response": json.dumps({"content": {"role": "model", "parts": parts}})}


def verdict_on_span(attributes, **fields):
    trace = Trace()
    trace.span("model", trace.agent(), {"gen_ai.response.finish_reasons": ["stop"]} | attributes, **fields)
    return brief(Answer().score(trace.run()))


@pytest.mark.parametrize(
    "attributes",
    [
        GENAI | in_parts(),
        GENAI | in_parts({"type": "text", "content": " \n"}),
        GENAI | in_parts({"type": "reasoning", "content": "Hm."}),
        OPENINFERENCE | ROLE,
        OPENINFERENCE | ROLE | body(content=None),
        OPENLLMETRY | {"gen_ai.completion.0.role": "assistant", "gen_ai.completion.0.content": ""},
        VERCEL | {"ai.response.text": ""},
        ADK | candidate({"text": ""}),
    ],
)
def test_an_empty_reply_fails_in_every_dialect(attributes):
    assert verdict_on_span(attributes) == "fail empty_answer"
    assert verdict_on_span(attributes, dropped_attributes_count=1).startswith("skip")


def remove_the_answer(spans, run, _):
    for value in (pair.value for span in spans for pair in span.attributes):
        if value.HasField("string_value"):
            value.string_value = value.string_value.replace(run.output, "")
        elif value.HasField("bytes_value"):
            value.bytes_value = value.bytes_value.replace(run.output.encode(), b"")


@pytest.mark.parametrize("client", ["openai", "anthropic", "langchain"])
@pytest.mark.parametrize("dialect", ["langfuse", "langsmith", "mlflow"])
def test_a_recording_fails_once_its_answer_is_emptied(dialect, client):
    traces = read_traces([FIXTURES / f"frameworks/{dialect}-{client}.jsonl.gz"], pytest.fail)
    runs = ((trace_id, records, run) for trace_id, records in traces for run in runs_in(trace_id, records, []))
    trace_id, records, whole = next(each for each in runs if each[-1].output)

    [emptied] = runs_in(trace_id, damaged(records, whole, remove_the_answer, None), [])

    assert brief(Answer().score(whole)) == "pass"
    assert brief(Answer().score(emptied)) == "fail empty_answer"


@pytest.mark.parametrize(
    "attributes",
    [
        GENAI,
        GENAI | {"gen_ai.output.messages": "[]"},
        GENAI | {"gen_ai.output.messages": '[{"role": "assis'},
        GENAI | in_parts({"type": "text"}),
        GENAI | in_parts({"type": "blob", "modality": "image"}),
        GENAI | in_parts() | {"gen_ai.input.messages": None},
        GENAI | in_parts() | {"gen_ai.response.finish_reasons": None},
        OPENINFERENCE,
        OPENINFERENCE | ROLE | {"llm.output_messages.0.message.content": "__REDACTED__"},
        OPENINFERENCE | ROLE | body(content=None, refusal="I cannot."),
        OPENLLMETRY,
        VERCEL,
        ADK | {"gcp.vertex.agent.llm_response": "{}"},
        ADK | candidate({"inline_data": {"mime_type": "image/png"}}),
    ],
)
def test_a_reply_that_is_not_captured_or_is_not_text_skips(attributes):
    assert verdict_on_span(attributes) == "skip no_answer"


@pytest.mark.parametrize(
    "text",
    [
        f"Let me look. <tool_call>\n{CALL}\n</tool_call>",
        "<function=get_order>{}</function>",
        f"[TOOL_CALLS] [{CALL}]",
        CALL,
        f"Let me look.\n```json\n{CALL}\n```",
        f"```json\n{CALL}\n```",
        'get_order(id="A1")',
    ],
)
def test_a_call_written_as_text_fails(text):
    assert verdict(says(text)) == "fail tool_call_as_text"


@pytest.mark.parametrize(
    "text",
    [
        "It has shipped.",
        f"Qwen writes `<tool_call>{CALL}</tool_call>`.",
        f"The parser reads:\n```\n<tool_call>{CALL}\n```",
        "Call it like this:\n```python\nget_order(id=1)\n```",
        "It uses <tool_call> tags.",
        '{"name": "Ana", "arguments": ["cheap", "quick"]}',
        "get_order() found nothing (twice)",
        "{}",
    ],
)
def test_an_answer_passes(text):
    assert verdict(says(text)) == "pass"


def test_a_run_that_has_no_last_reply_skips():
    assert verdict(*calls("get_order")) == "skip no_last_reply"
    assert verdict(*calls("send_reply"), says(""), ignore="send_*") == "skip no_last_reply"
    assert verdict(*calls("send_reply"), says("")) == "fail empty_answer"


def test_a_call_written_as_text_that_the_framework_ran_is_no_fault():
    [trace] = dialogue_traces([ASK, says(f"<tool_call>{CALL}</tool_call>")])
    trace.tool("get_order", trace.root, start=1.95)

    assert brief(Answer().score(trace.run())) == "skip no_last_reply"


def test_a_short_answer_is_known_to_be_whole_without_parsing_the_models_input(monkeypatch):
    run = last_turn(ASK, says("It has shipped."))
    monkeypatch.setattr(Span, "length_limit", lambda _: pytest.fail("every value was parsed"))

    assert brief(Answer().score(run)) == "pass"
