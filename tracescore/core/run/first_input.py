"""What a run's first model input shows of the conversation before it. This needs no stored state."""

import re
from collections.abc import Sequence
from itertools import groupby

from tracescore.common.lazy import lazy
from tracescore.core.calls import Message, ToolCall
from tracescore.core.conventions import reader
from tracescore.core.otlp.span import Role, Span
from tracescore.core.run.message_calls import calls_in
from tracescore.core.run.transcript import Transcript
from tracescore.core.run.turn import Opening

# How frameworks and hand-written prompts head a summary that stands in for earlier turns.
_SUMMARY = re.compile(
    r"""\W{0,8}(here\ is\ a\ |this\ is\ a\ )?(
        summary\ of\ (the\ |our\ )?(earlier\ |previous\ |prior\ )?(conversation|chat|messages)
      | (earlier\ |previous\ |prior\ )?(conversation|chat)[\ _]summary
      | this\ session\ is\ being\ continued\ from
    )""",
    re.VERBOSE | re.IGNORECASE,
)


class FirstInput:
    """The first input, split into the `earlier` turns and the user's `new` messages.

    `models` are the run's own model spans. `outer` are its root and agent, whose input is read if no model's can be.
    """

    def __init__(
        self, spans: Sequence[Span], models: Sequence[Span], outer: Sequence[Span], transcript: Transcript
    ) -> None:
        self._spans, self._outer = spans, outer
        self._layers = transcript.layers(models[0]) if models else []
        sent = transcript.sent(models[0]) if models else None
        self.is_readable = sent is not None
        """Whether this is what the model was given. An agent's input often leaves out what it remembers."""
        self._sent = sent or next(filter(None, map(transcript.sent, outer)), ())
        messages = [message for message in self._sent if message.role != "system"]
        split = len(messages)
        while split and is_from_user(messages[split - 1]):
            split -= 1
        self.earlier, self.new = tuple(messages[:split]), tuple(messages[split:])

    @lazy
    def calls(self) -> list[ToolCall]:
        return calls_in(self.earlier)

    @lazy
    def opening(self) -> Opening:
        shown = sum(is_user for is_user, _ in groupby(self.earlier, key=is_from_user))
        follows = bool(shown or self.calls or self._is_summarized or self._previous_response_id or self._resumes)
        return Opening(
            turns_shown=shown, follows=follows, resumes=self._resumes, previous_response_id=self._previous_response_id
        )

    @lazy
    def why_partial(self) -> str | None:
        """Why earlier turns are known to be missing from it."""
        if self._previous_response_id:
            return "the provider keeps the earlier turns"
        if self._is_summarized:
            return "earlier turns were replaced by a summary"
        if not self.is_readable and any(span.is_truncated or span.length_limit() for span in self._layers):
            return "the model's input was cut off"
        # An agent may open with a greeting, but not with a tool.
        for message in self.earlier:
            if is_from_user(message):
                return None
            if message.tool_requests or message.tool_results:
                return "the model's input starts in the middle of a turn"
        return "the run resumes one that it does not show" if self._resumes else None

    @lazy
    def _resumes(self) -> bool | None:
        marked = [*self._outer, *(span for span in self._spans if span.role is Role.TOOL)]
        if any(reader(span).is_resumption(span) for span in marked):
            return True
        if self.new:
            return False
        return True if self.earlier and (self.earlier[-1].tool_results or self.earlier[-1].tool_requests) else None

    @lazy
    def _previous_response_id(self) -> str | None:
        return next(filter(None, (reader(span).previous_response_id(span) for span in self._layers)), None)

    @lazy
    def _is_summarized(self) -> bool:
        # The last message is the user's own, who may well ask for a summary.
        return any(_SUMMARY.match(message.text or "") for message in self._sent[:-1][:4])


def is_from_user(message: Message) -> bool:
    return message.role == "user" and not message.tool_results
