"""Runs built from a conversation's messages, with a say in what each model call is shown."""

import json
from dataclasses import replace

from support.telemetry import Trace, new_id
from tracescore.core.run import Turn


def user(text):
    return {"role": "user", "parts": [{"type": "text", "content": text}]}


def says(text):
    return {"role": "assistant", "parts": [{"type": "text", "content": text}]}


def calls(name, result="ok", *, saying=None, call_id=None, **arguments):
    """The model's request and the tool's result, as two messages."""
    call_id = call_id or new_id().hex()
    request = {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}
    return [
        {"role": "assistant", "parts": [*(says(saying)["parts"] if saying else ()), request]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": result}]},
    ]


def refund_turns(result='{"verified": true}', customer="c-1", consent="Yes please."):
    return [
        [user("I want my money back."), says("Who are you?")],
        [user("Customer c-1."), *calls("verify", result, customer="c-1"), says("Shall I refund 40?")],
        [user(consent), *calls("refund", "done", saying="One moment.", customer=customer), says("Refunded.")],
    ]


def turn(messages, shown=(), *, content=True, failing=(), first_model=None, start=0, **span_fields):
    """One run of `messages`. Its model is also `shown` those earlier ones."""
    trace = Trace()
    root = trace.agent(attributes={"gen_ai.conversation.id": "chat-1"}, start=start, end=start + len(messages))
    for place, message in enumerate(messages):
        times, part = {"start": start + place, "end": start + place + 0.5}, message["parts"][-1]
        if message["role"] == "assistant":
            seen = {"gen_ai.input.messages": [*shown, *messages[:place]], "gen_ai.output.messages": [message]}
            attributes = {key: json.dumps(value) for key, value in seen.items() if content}
            attributes["gen_ai.response.finish_reasons"] = ["tool_call" if part["type"] == "tool_call" else "stop"]
            attributes["gen_ai.response.id"] = f"reply-{start + place}"
            trace.chat(root, attributes | (first_model or {}), **times, **span_fields)
            first_model, span_fields = None, {}
        elif message["role"] == "tool":
            request = messages[place - 1]["parts"][-1]
            captured = {"arguments": request["arguments"], "result": part["response"]} if content else {}
            error = "timeout" if request["name"] in failing else None
            trace.tool(request["name"], root, {"gen_ai.tool.call.id": part["id"]}, error=error, **captured, **times)
    return trace.run()


def resent(turns):
    return [message for messages in turns for message in messages]


def runs_of(turns, shows=resent, **options):
    """`shows` picks, from the turns so far, the messages that the next one's model is given."""
    return [
        turn(messages, shows(turns[:number]), start=100 * number, **options) for number, messages in enumerate(turns)
    ]


def stored(run, **options):
    return Turn.unpack(Turn.of(run, **options).pack())


def after(earlier, run, *, partial=False, **options):
    """`run`, with those runs as its stored turns."""
    return replace(run, earlier_turns=[stored(each, **options) for each in earlier], earlier_turns_partial=partial)
