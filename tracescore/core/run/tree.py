"""Where each agent, model and tool span of a run sits among the others."""

from collections.abc import Sequence

from tracescore.common.lazy import lazy
from tracescore.core.conventions import reader
from tracescore.core.otlp.span import Role, Span


class Tree:
    def __init__(self, spans: Sequence[Span]) -> None:
        self.above: dict[Span, Span | None] = {}
        """For each span with a role, the nearest such ancestor. Ancestors are listed before their descendants."""
        self.scope: dict[Span, Span | None] = {}
        """The tool or guardrail span that each runs inside, as a sub-agent and its calls do."""
        ids = {span.span_id for span in spans}
        children: dict[bytes, list[Span]] = {}
        for span in spans:
            children.setdefault(span.parent_id, []).append(span)
        seen: set[Span] = set()
        # The second list reaches spans whose parents form a cycle.
        for top in [*[span for span in spans if span.parent_id not in ids], *spans]:
            if top not in seen:
                self._descend(top, children, seen)

    def owner(self, span: Span) -> Span | None:
        """The agent or tool that made a model call or a tool call."""
        return self._owners[span]

    @lazy
    def _owners(self) -> dict[Span, Span | None]:
        owners: dict[Span, Span | None] = {}
        for span, above in self.above.items():
            owners[span] = owners[above] if above and above.role is Role.MODEL else above
        return owners

    def _descend(self, top: Span, children: dict[bytes, list[Span]], seen: set[Span]) -> None:
        pending: list[tuple[Span, Span | None, Span | None]] = [(top, None, None)]
        while pending:
            span, above, scope = pending.pop()
            if span in seen:
                continue
            seen.add(span)
            if span.role is not Role.OTHER:
                self.above[span], self.scope[span] = above, scope
                above, scope = span, span if span.role is Role.TOOL else scope
            if below := children.get(span.span_id):
                if span.role is Role.OTHER and span.convention and reader(span).is_guardrail(span):
                    scope = span
                pending += [(child, above, scope) for child in below]
