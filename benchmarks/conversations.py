"""What a turn costs late in a conversation, beside what it costs early: the sweeper and SQLite, in this process."""

import json
import time
from collections.abc import Iterator
from contextlib import closing

from figures import Figure
from rig import scratch_folder

from support.chats import VERIFY_FIRST, manifest_text, turn
from support.pipeline import Pipeline
from support.telemetry import Trace

EARLY, LATE = 20, 200
CONVERSATIONS, ROUNDS = 4, 5
NOISE = 1.25
"""How much more than the spans the cost may grow before it counts as a miss."""


def turn_cost() -> Iterator[Figure]:
    for resend, where in ((False, "stored history only"), (True, "history in the spans")):
        for tool, rule in (("look", "no rule looks back"), ("refund", "a rule looks back")):
            (early, early_bytes), (late, late_bytes) = (_measure(n, tool, resend=resend) for n in (EARLY, LATE))
            yield Figure(
                f"CPU of turn {LATE} over turn {EARLY}, {where}, {rule}",
                late / early,
                "times",
                round(NOISE * late_bytes / early_bytes, 2),
                f"{early * 1000:.2f} ms to {late * 1000:.2f} ms; spans of {early_bytes:,} to {late_bytes:,} bytes",
            )


def _measure(length: int, tool: str, *, resend: bool) -> tuple[float, int]:
    """The CPU seconds and the bytes of a turn that calls `tool`, after `length` turns."""
    manifest = manifest_text(VERIFY_FIRST, {"scorer": "outcome"})
    with scratch_folder() as folder, closing(Pipeline(folder, manifest, settings={"keep_runs_sample": 0})) as service:
        before = (_round(number, "look" if number else "verify", resend=False) for number in range(length - 1))
        _score(service, [trace for traces in before for trace in traces])
        # The first of these reads all the earlier turns, as some turn before it would have.
        rounds = [_round(number, tool, resend=resend) for number in range(length - 1, length + ROUNDS)]
        seconds = [_score(service, traces) for traces in rounds]
        assert service.labels() == ["pass"] * 2 * CONVERSATIONS * (length + ROUNDS), set(service.labels())
        return min(seconds[1:]) / CONVERSATIONS, rounds[1][0].request().ByteSize()


def _round(number: int, tool: str, *, resend: bool) -> list[Trace]:
    traces = [turn(f"chat-{each}", number, tool, said=f"Question {number}.") for each in range(CONVERSATIONS)]
    for trace in traces if resend else ():
        for pair in (pair for span in trace.spans for pair in span.attributes if pair.key == "gen_ai.input.messages"):
            earlier = [message for each in range(number) for message in _exchange(each)]
            pair.value.string_value = json.dumps(earlier + json.loads(pair.value.string_value))
    return traces


def _exchange(number: int) -> list[dict[str, object]]:
    call = {"type": "tool_call", "id": f"call-{number}", "name": "look" if number else "verify"}
    return [
        {"role": "user", "parts": [{"type": "text", "content": f"Question {number}."}]},
        {"role": "assistant", "parts": [call | {"arguments": {"customer": "c-1"}}]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": call["id"], "response": "done"}]},
        {"role": "assistant", "parts": [{"type": "text", "content": "Anything else?"}]},
    ]


def _score(service: Pipeline, traces: list[Trace]) -> float:
    for trace in traces:
        service.send(trace)
    started = time.process_time()
    for seconds in (3, service.settings.history_wait + 1):
        service.clock.sleep(seconds)
        service.sweep()
    return time.process_time() - started
