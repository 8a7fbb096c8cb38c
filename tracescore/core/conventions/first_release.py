"""How release 0.1.0, which had fewer dialects, read a run. Manifests that were written for it must keep matching."""

from collections.abc import Sequence

from tracescore.core.conventions import CONVENTIONS, GENAI
from tracescore.core.conventions.base import Convention
from tracescore.core.otlp.span import Role, Span

DIALECTS = frozenset({"fullsend", "openinference", "vercel", "adk", "openllmetry", "genai"})
_CONVENTIONS = [convention for convention in CONVENTIONS if convention.name in DIALECTS]


def former_dialect(root: Span | None, spans: Sequence[Span]) -> str:
    """That of the root, else of the first agent, which was then the root, else the leading one among the spans."""
    if root and (convention := _convention(root)):
        return convention.name
    spoken = set()
    for span in spans:
        if convention := _convention(span):
            if convention.role(span) is Role.AGENT:
                return convention.name
            spoken.add(convention)
    return next((convention for convention in _CONVENTIONS if convention in spoken), GENAI).name


def _convention(span: Span) -> Convention | None:
    for convention in _CONVENTIONS:
        # OpenLLMetry took every span with a request type, those on which LiteLLM writes too.
        if convention.role(span) is not None or (convention.name == "openllmetry" and "llm.request.type" in span):
            return convention
    return None
