"""The facts of a run that can be partial, and the words for why one is."""

from typing import Literal, NamedTuple, get_args

Fact = Literal[
    "spans", "outcome", "input", "output", "model_calls", "input_tokens", "output_tokens", "cost_usd",
    "estimated_cost_usd", "tool_calls", "tool_arguments", "tool_results", "messages", "history", "earlier_tool_calls",
]  # fmt: skip
FACTS: tuple[Fact, ...] = get_args(Fact)
OWN_FACTS: tuple[Fact, ...] = tuple(fact for fact in FACTS if fact not in ("history", "earlier_tool_calls"))
"""Those that are about the run itself, and not about the turns before it."""


class Gap(NamedTuple):
    """Why a fact is partial or unknown. Its texts never quote the run."""

    reason: str
    """The reason of a score that skips for it."""
    why: str
    remedy: str


RAISE_COUNT_LIMIT = "raise OTEL_ATTRIBUTE_COUNT_LIMIT and OTEL_SPAN_EVENT_COUNT_LIMIT in the agent, say to 10000"
MISSING_SPANS = Gap(
    "incomplete",
    "some of the run's spans are missing",
    "look for sampling, a full export queue, or another manifest's `root` inside this run",
)
DROPPED_ATTRIBUTES = Gap("dropped_attributes", "the agent's SDK dropped attributes of a span", RAISE_COUNT_LIMIT)
MISSING_DELEGATE = Gap(
    "incomplete", "the run of an agent that this one delegated to is missing", "export that agent's spans as well"
)


def partial_history(why: str) -> Gap:
    remedy = "give every turn the same conversation id and score them all, or record the model's whole input"
    return Gap("partial_history", why, remedy)
