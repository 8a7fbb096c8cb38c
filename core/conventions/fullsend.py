"""fullsend's telemetry: a `run` span over `sandbox_create` and one `agent` span an iteration."""

from collections.abc import Sequence

from tracescore.core.conventions.genai import GenAI
from tracescore.core.span import Role, Span


class Fullsend(GenAI):
    name = "fullsend"
    root_name = "run"

    def role(self, span: Span) -> Role | None:
        if span.name in ("run", "agent"):
            known = span.origin.service == "fullsend" or any(key.startswith("fullsend.") for key in span.values)
            return Role.AGENT if known else None
        if span.origin.service != "fullsend":
            return None
        return Role.TOOL if span.text("gen_ai.operation.name") == "execute_tool" else Role.OTHER

    def agent_name(self, span: Span) -> str | None:
        return (span.name == "run" and span.text("fullsend.agent")) or super().agent_name(span)

    def lacks_spans(self, root: Span, spans: Sequence[Span]) -> bool | None:
        iterations = root.integer("fullsend.iterations")
        return None if iterations is None else len(iteration_spans(spans)) < iterations


def iteration_spans(spans: Sequence[Span]) -> list[Span]:
    return [span for span in spans if span.name == "agent"]
