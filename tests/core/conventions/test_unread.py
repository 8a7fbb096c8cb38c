"""An agent's trace that no dialect reads is told from ordinary traffic."""

import pytest

from support.commands import tracescore
from support.telemetry import Trace, write_traces
from tracescore.core.conventions.unread import unread_scopes
from tracescore.core.run.decoding import decode


def scopes_of(name, attributes=None, scope="acme.sdk"):
    trace = Trace(scope=scope)
    trace.span(name, None, attributes)
    return unread_scopes(list(decode(trace.records())[0].values()))


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("step", {"acme.llm.model": "m"}),
        ("step", {"llm.vendor": "x"}),
        ("step", {"usage.promptTokens": 3}),
        ("step", {"acme.tool_name": "restart"}),
        ("step", {"gen_ai.operation.name": "think"}),
        ("LLM call", {}),
        ("agent.run", {}),
        ("tool_call restart", {}),
    ],
)
def test_keys_and_span_names_are_signs(name, attributes):
    assert scopes_of(name, attributes) == {"acme.sdk"}


@pytest.mark.parametrize("scope", ["agentops", "genkit-tracer", "acme.llm", "@acme/agent-sdk"])
def test_scope_names_are_signs(scope):
    assert scopes_of("step", scope=scope) == {scope}


@pytest.mark.parametrize(
    ("name", "attributes", "scope"),
    [
        ("POST /v1/chat/completions", {"http.request.method": "POST", "gen_ai.agent.id": "a"}, "openai-gateway"),
        ("SELECT llm_calls", {"db.system": "postgresql", "db.query.parameter.input_tokens": 1}, "psycopg"),
        ("render", {"user_agent.original": "curl", "agent.name": "java"}, "io.opentelemetry.javaagent"),
        ("fulfillment", {"ai.operation.id": "1", "auth.token": "x"}, "enrollment"),
        ("checkout", {"gen_ai.conversation.id": "from baggage"}, "shop"),
        ("embeddings m", {"gen_ai.operation.name": "embeddings"}, "opentelemetry.instrumentation.openai"),
        ("retrieve", {"openinference.span.kind": "RETRIEVER"}, "openinference.instrumentation.langchain"),
    ],
)
def test_ordinary_traffic_and_what_a_dialect_knows_are_not_flagged(name, attributes, scope):
    assert scopes_of(name, attributes, scope) == set()


def test_a_scope_is_short_and_inert():
    [scope] = scopes_of("agent.run", scope="\x1b[2J\n" + "x" * 1000)

    assert scope == "\\x1b[2J\\n" + "x" * 71
    assert scopes_of("agent.run", scope="") == {"(unnamed)"}


def test_inspect_names_the_scope(tmp_path):
    trace = Trace(scope="acme.sdk")
    trace.span("agent.run")
    write_traces(tmp_path / "traces.jsonl", [trace])

    assert (
        'no dialect reads the instrumentation scope "acme.sdk"'
        in tracescore("inspect", tmp_path / "traces.jsonl").stdout
    )
