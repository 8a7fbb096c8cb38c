"""How a run ended: with an answer, in an error, or by pausing for a person."""

from collections.abc import Sequence, Set
from typing import Literal

from tracescore.common.lazy import lazy
from tracescore.core.conventions import reader
from tracescore.core.conventions.base import is_failure
from tracescore.core.otlp.span import Role, Span
from tracescore.core.run.transcript import Transcript

Failure = Literal["root span", "agent", "last model call", "last step", "exception"]
"""Where a run's failure shows."""


class Ending:
    """`agents` and `models` are the run's own, less those inside its tool calls and guardrails."""

    def __init__(
        self,
        root: Span | None,
        spans: Sequence[Span],
        agents: Sequence[Span],
        models: Sequence[Span],
        transcript: Transcript,
    ) -> None:
        self._root, self._spans, self._transcript = root, spans, transcript
        self.last_agent, self.last_model = last_to_end(agents), last_to_end(models)

    @lazy
    def failure(self) -> Failure | None:
        root, agent, model = self._root, self.last_agent, self.last_model
        if root and reader(root).error(root):
            return "root span"
        if agent and reader(agent).error(agent):
            return "agent"
        # A streamed run's root can end well although the run broke off, so without an answer these count too.
        if model and reader(model).error(model) and not self._answered_after(model):
            return "last model call"
        if self.failed_step and not self.failed_step.is_truncated:
            return "last step"
        if root and any(map(is_failure, root.exceptions)) and self.answered_by is None and not self.paused:
            return "exception"
        return None

    @lazy
    def failed_step(self) -> Span | None:
        """The agent's last step, if it holds the last model call and failed, and no answer followed.

        When a model asks for a tool that does not exist, OpenAI Agents crashes and marks only that turn's span.
        """
        agent, model = self.last_agent or self._root, self.last_model
        if not (agent and model):
            return None
        step = last_to_end([span for span in self._spans if span.parent_id == agent.span_id])
        if not (step and step.convention and step.role is Role.OTHER and reader(step).error(step)):
            return None
        holds_model = step.start_ns <= model.start_ns and model.end_ns <= step.end_ns
        return step if holds_model and self.answered_by in (None, model) else None

    @lazy
    def paused(self) -> bool:
        # A model call after the pause means that the run was resumed.
        since = self.last_model.end_ns if self.last_model else 0
        last = [span for span in self._spans if span.end_ns >= since]
        return any(reader(span).is_pause(span) or reader(span).may_wait(span) for span in last)

    @property
    def may_hide_pause(self) -> bool:
        """A pause shows in the root's attributes, or in the events of a span that outlasts the last model call."""
        since = self.last_model.end_ns if self.last_model else 0
        lost_events = any(span.end_ns >= since and span.dropped_events for span in self._spans)
        return not self.paused and (lost_events or bool(self._root and self._root.dropped_attributes))

    @lazy
    def answered_by(self) -> Span | None:
        """The root if it holds the answer, else whichever agent or model had the last word."""
        agent, model = self.last_agent, self.last_model
        if agent and model and agent.end_ns < model.start_ns:
            agent = None
        found = next((span for span in (self._root, agent, model) if span and self._transcript.answer(span)), None)
        return None if found is None or self.paused else found

    def waits_for(self, call_id: str | None) -> bool:
        """For a request with no span. If the root lists those that wait, another may have run and lost its span."""
        return self.paused and (call_id is None or self._waiting_ids is None or call_id in self._waiting_ids)

    @lazy
    def _waiting_ids(self) -> Set[str] | None:
        return reader(self._root).waiting_call_ids(self._root) if self._root else None

    def _answered_after(self, failed: Span) -> bool:
        """A stream that breaks off leaves its first words on the model's span, and the root may repeat them."""
        speaker = self.answered_by
        return speaker is not None and self._transcript.answer(speaker) != self._transcript.answer(failed)


def last_to_end(spans: Sequence[Span]) -> Span | None:
    return max(reversed(spans), key=lambda span: span.end_ns, default=None)
