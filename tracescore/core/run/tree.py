"""Where each agent, model and tool span of a run sits among the others."""

from collections.abc import Iterator, Sequence

from tracescore.common.lazy import lazy
from tracescore.core.conventions import reader
from tracescore.core.otlp.span import Role, Span

_Place = tuple[Span, Span | None, Span | None]
"""A span, the one above it, and its scope."""


class Tree:
    """The spans are walked on first use, since many runs are scored without it."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self._spans = spans

    @lazy
    def above(self) -> dict[Span, Span | None]:
        """For each span with a role, the nearest such ancestor. Ancestors are listed before their descendants."""
        return self._places[0]

    @lazy
    def scope(self) -> dict[Span, Span | None]:
        """The tool or guardrail span that each runs inside, as a sub-agent and its calls do."""
        return self._places[1]

    def owner(self, span: Span) -> Span | None:
        """The agent or tool that made a model call or a tool call."""
        return self._owners[span]

    @lazy
    def _owners(self) -> dict[Span, Span | None]:
        owners: dict[Span, Span | None] = {}
        for span, above in self.above.items():
            owners[span] = owners[above] if above and above.role is Role.MODEL else above
        return owners

    @lazy
    def _places(self) -> tuple[dict[Span, Span | None], dict[Span, Span | None]]:
        above_of: dict[Span, Span | None] = {}
        scope_of: dict[Span, Span | None] = {}
        for span, above, scope in _walk(self._spans):
            above_of[span], scope_of[span] = above, scope
        return above_of, scope_of


def _walk(spans: Sequence[Span]) -> Iterator[_Place]:
    """Each span with a role, depth first."""
    ids = {span.span_id for span in spans}
    children: dict[bytes, list[Span]] = {}
    for span in spans:
        children.setdefault(span.parent_id, []).append(span)
    seen: set[Span] = set()
    # The second list reaches spans whose parents form a cycle.
    tops = [*[span for span in spans if span.parent_id not in ids], *spans]
    pending: list[_Place] = [(top, None, None) for top in reversed(tops)]
    while pending:
        span, above, scope = pending.pop()
        if span in seen:
            continue
        seen.add(span)
        if span.role is not Role.OTHER:
            yield span, above, scope
            above, scope = span, span if span.role is Role.TOOL else scope
        if below := children.get(span.span_id):
            if span.role is Role.OTHER and span.convention and reader(span).is_guardrail(span):
                scope = span
            pending += [(child, above, scope) for child in below]
