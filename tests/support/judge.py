"""A scripted chat-completions server."""

import json

from support.stand_in import Answer


def completion(score=5, *, text=None, finish_reason="stop", refusal=None, **fields):
    content = json.dumps({"reasoning": "scripted", "score": score} | fields) if text is None else text
    choice = {"finish_reason": finish_reason, "message": {"role": "assistant", "content": content, "refusal": refusal}}
    return Answer(
        200, {"model": "judge-2026", "choices": [choice], "usage": {"prompt_tokens": 90, "completion_tokens": 10}}
    )


def failure(status, message="scripted failure", **headers):
    return Answer(status, {"error": {"message": message}}, {name.replace("_", "-"): v for name, v in headers.items()})


def in_turn(*answers):
    """Gives each answer once, and then the last for good."""
    queue = list(answers)
    return lambda _: queue.pop(0) if len(queue) > 1 else queue[0]
