"""An OpenAI-compatible chat endpoint that plays a script, so that what an agent will do is known beforehand."""

import json

from support.stand_in import Answer, StandIn

REFUSE = object()


def scripted_model(scripts):
    """`scripts` maps a question to the model's turns: `[(tool, arguments), ...]`, an answer, or `REFUSE`."""
    return StandIn(lambda request: _reply(scripts, request.json()["messages"]))


def _reply(scripts, messages):
    question = next(message["content"] for message in messages if message["role"] == "user")
    step = sum(message["role"] == "assistant" for message in messages)
    turn = scripts[question][step]
    if turn is REFUSE:
        return Answer(400, {"error": {"message": "the script refuses", "type": "invalid_request_error"}})
    if isinstance(turn, str):
        message, reason = {"content": turn}, "stop"
    else:
        calls = [
            {"id": f"call_{step}_{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
            for n, (name, given) in enumerate(turn)
        ]
        message, reason = {"content": None, "tool_calls": calls}, "tool_calls"
    completion = {
        "id": f"chatcmpl-{step}",
        "object": "chat.completion",
        "created": 1_800_000_000,
        "model": "gpt-4o-mini",
        "choices": [{"index": 0, "message": {"role": "assistant"} | message, "finish_reason": reason}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
    }
    return Answer(200, completion)
