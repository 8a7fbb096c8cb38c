"""Signs that spans come from an agent although no dialect reads them, so that the silence can be explained."""

import re
from collections.abc import Sequence
from functools import lru_cache

from tracescore.common.text import printable
from tracescore.core.conventions import GENAI
from tracescore.core.otlp.span import Span

UNNAMED_SCOPE = "(unnamed)"
MAX_SCOPE_LENGTH = 80
_MAX_NAME_LENGTH = 120

# "agent" alone is no sign: browsers, tracers and build servers have agents too.
_KEY = re.compile(
    r"^(gen_?ai|llm|ai\.(model|prompt|response|usage))\.(?!conversation|user|session)|\.(llm|gen_?ai)\."
    r"|(prompt|completion|input|output)[._]?tokens|tool[._]?(name|call|use)|system[._]?prompt",
    re.IGNORECASE,
)
_NAME = re.compile(
    r"(?<![a-z])(llm|chat[ ._]?completions?|tool[ ._]?(call|use)|(execute|invoke|call)[ ._]?tool|invoke[ ._]?agent"
    r"|agent[ ._](run|turn|step|loop|invoke))(?![a-z])",
    re.IGNORECASE,
)
_SCOPE = re.compile(
    r"llm(?![a-z])|gen_?ai|openai|anthropic|lang(chain|graph|trace|watch)|llama[._-]?index|crewai|autogen(?![a-z])"
    r"|agentops|agent[._-]?(sdk|framework|kit)|openlit|braintrust|genkit|haystack|semantic[._-]?kernel",
    re.IGNORECASE,
)
_PLAIN_TRAFFIC = (
    *("http.request.method", "http.method", "http.url", "http.route", "url.full"),
    *("db.system.name", "db.system", "db.statement", "rpc.system", "rpc.system.name", "messaging.system"),
)
_NO_AGENT_NEEDED = ("embed", "retriev", "rerank", "create_agent", "guardrail", "evaluat", "moderat", "memory")
"""Parts of the names of GenAI operations that a service may well do with no agent about."""


def unread_scopes(spans: Sequence[Span]) -> set[str]:
    """The instrumentation scopes that seem to record an agent, among spans that made no run. Safe to show."""
    return {_shown(span.origin.scope_name) for span in spans if _seems_an_agents(span)}


def _seems_an_agents(span: Span) -> bool:
    values = span.values
    for key in _PLAIN_TRAFFIC:
        if key in values:
            return False
    if span.convention:
        # GenAI takes any span that names an operation, even one that it does not know.
        operation = span.text("gen_ai.operation.name").lower()
        return span.convention is GENAI and not any(part in operation for part in _NO_AGENT_NEEDED)
    return (
        _shows(_SCOPE, span.origin.scope_name[:_MAX_NAME_LENGTH])
        or _shows(_NAME, span.name[:_MAX_NAME_LENGTH])
        or any(_shows(_KEY, key[:_MAX_NAME_LENGTH]) for key in values)
    )


@lru_cache(maxsize=4096)
def _shows(sign: re.Pattern[str], name: str) -> bool:
    return sign.search(name) is not None


def _shown(scope: str) -> str:
    return printable(scope[:MAX_SCOPE_LENGTH])[:MAX_SCOPE_LENGTH] or UNNAMED_SCOPE
