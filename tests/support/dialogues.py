"""GenAI traces from a conversation's messages, with content captured."""

import json

from support.telemetry import Trace, new_id


def user(text):
    return {"role": "user", "content": text}


def says(text):
    return {"role": "assistant", "content": text}


def calls(tool, result="ok", /, **arguments):
    """The model's request and the tool's result."""
    call_id = f"call_{new_id().hex()}"
    request = {"role": "assistant", "content": "", "calls": [{"id": call_id, "name": tool, "args": arguments}]}
    return [request, {"role": "tool", "id": call_id, "content": result}]


def dialogue_traces(messages, *, in_turns=True, system="Be careful.", tools=(), crashed=False, attributes=None):
    """A trace for each turn, or one for them all. Every model call is given the whole conversation so far."""
    context = {
        "gen_ai.system_instructions": system,
        "gen_ai.tool.definitions": json.dumps(tools) if tools else None,
    } | (attributes or {})
    roles = [message["role"] for message in messages]
    starts = [index for index in range(len(roles)) if roles[index : index + 2] == ["user", "assistant"]]
    starts = (starts if in_turns else starts[:1]) or [0]
    for start, end in zip(starts, [*starts[1:], len(messages)], strict=True):
        trace = Trace()
        trace.root = trace.agent(start=start, end=end, failed=crashed and end == len(messages))
        _add_steps(trace, messages[:end], start, context)
        yield trace


def last_turn(*messages, **options):
    return [*dialogue_traces(messages, **options)][-1].run()


def _add_steps(trace, messages, start, context):
    encoded, waiting = [_in_parts(message) for message in messages], []
    for index, message in enumerate(messages[start:], start):
        times = {"start": index, "end": index + 0.9}
        if message["role"] == "assistant":
            waiting = list(message.get("calls", ()))
            content = {
                "gen_ai.input.messages": json.dumps(encoded[:index]),
                "gen_ai.output.messages": json.dumps([encoded[index]]),
                "gen_ai.response.finish_reasons": ["tool_call" if waiting else "stop"],
            }
            trace.chat(trace.root, content | context, **times)
        elif message["role"] == "tool" and waiting:
            call = waiting.pop(next((place for place, each in enumerate(waiting) if each["id"] == message["id"]), 0))
            own = {"gen_ai.tool.call.id": call["id"]}
            trace.tool(call["name"], trace.root, own, arguments=call["args"], result=message["content"], **times)


def _in_parts(message):
    if message["role"] == "tool":
        parts = [{"type": "tool_call_response", "id": message["id"], "response": message["content"]}]
    else:
        parts = [{"type": "text", "content": message["content"]}] if message["content"] else []
        parts += [
            {"type": "tool_call", "id": call["id"], "name": call["name"], "arguments": call["args"]}
            for call in message.get("calls", ())
        ]
    return {"role": message["role"], "parts": parts + message.get("parts", [])}
