"""Conversations with a trace for each turn, and agents that delegate."""

import json

import yaml

from support.commands import json_lines, tracescore
from support.telemetry import REMOTE, SERVER, Trace, otlp_json, trace_request

VERIFY_FIRST = {"name": "first", "scorer": "tool_policy", "rules": [{"tool": "refund", "requires": {"tool": "verify"}}]}
FEW_CALLS = {
    "name": "few",
    "scorer": "declarative",
    "scope": "conversation",
    "checks": [{"name": "few", "expr": "run.tool_calls.size() <= 1"}],
}
_STOP = {"gen_ai.response.finish_reasons": ["stop"]}


def manifest_text(*measurements, **keys):
    entries = [{"id": f"em-{number}", "version": 1} | entry for number, entry in enumerate(measurements, 1)]
    return yaml.safe_dump({"agent": "*", "measurements": entries} | keys)


def turn(conversation_id, number, *tools, agent="support", attributes=None, said="Hello."):
    """Its spans show nothing of the turns before it. Turn `number` starts at ten times as many seconds."""
    trace, start = Trace("support"), number * 10
    own = {"gen_ai.conversation.id": conversation_id} | (attributes or {})
    trace.root = trace.agent(agent, attributes=own, start=start, end=start + 9)
    if tools:
        trace.chat(trace.root, asked=said, start=start + 0.1, end=start + 0.2)
    trace.tools = [
        trace.tool(name, trace.root, arguments={"customer": "c-1"}, result="done", start=start + 1 + place)
        for place, name in enumerate(tools)
    ]
    trace.chat(trace.root, _STOP, asked=said, answer="Anything else?", start=start + 8, end=start + 8.5)
    return trace


def chat(conversation_id, *tools_by_turn, **options):
    """`chat("a", "verify", "", "refund")` has three turns."""
    return [turn(conversation_id, number, *tools.split(), **options) for number, tools in enumerate(tools_by_turn)]


def repeating(trace, turns):
    """The turn, whose model is also shown the words of that many earlier ones."""
    exchange = [{"role": role, "parts": [{"type": "text", "content": "Hello."}]} for role in ("user", "assistant")]
    for pair in (pair for span in trace.spans for pair in span.attributes if pair.key == "gen_ai.input.messages"):
        pair.value.string_value = json.dumps(exchange * turns + json.loads(pair.value.string_value))
    return trace


def delegate(caller, *tools, agent="billing"):
    """An agent in another service, under the caller's last tool call."""
    trace, parent = Trace(agent), caller.tools[-1]
    trace.id, start = caller.id, (parent.start_time_unix_nano - caller.root.start_time_unix_nano) / 1e9
    start += getattr(caller, "start", 0)
    entry = trace.span("POST /ask", parent, kind=SERVER, flags=REMOTE, start=start, end=start + 0.5)
    trace.root, trace.start = trace.agent(agent, entry, start=start, end=start + 0.5), start
    trace.tools = [trace.tool(name, trace.root, arguments={}, result="done", start=start + 0.01) for name in tools]
    trace.chat(trace.root, _STOP, asked="Do it.", answer="Done.", start=start + 0.4, end=start + 0.45)
    return trace


def scored_file(folder, traces, manifest):
    """The rows that `tracescore score` gives."""
    lines = (json.dumps(otlp_json(trace_request(trace.spans, trace.service))) for trace in traces)
    (folder / "chats.jsonl").write_text("\n".join(lines))
    return scored(folder, folder / "chats.jsonl", manifest)


def scored(folder, path, manifest):
    (folder / "offline.yaml").write_text(manifest)
    done = tracescore("score", path, "--json", "--manifests", folder / "offline.yaml")
    assert done.exit_code == 0, done.stderr
    return json_lines(done.stdout)


def labels_on(rows, traces, name):
    """For each trace, the labels of its root's scores, joined by spaces."""
    roots = [trace.root.span_id.hex() for trace in traces]
    return [" ".join(row["label"] for row in rows if (row["span_id"], row["name"]) == (root, name)) for root in roots]
