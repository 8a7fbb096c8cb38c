from pathlib import Path

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from support.commands import json_lines, tracescore
from tracescore import demo
from tracescore.demo.agent import CONVERSATION, SampleAgent


def test_only_the_last_turn_of_the_conversation_fails(monkeypatch, tmp_path):
    exporter = InMemorySpanExporter()
    monkeypatch.setattr("tracescore.demo.agent.OTLPSpanExporter", lambda *_, **__: exporter)
    agent = SampleAgent("unused")
    turns = list(agent.converse(CONVERSATION))
    agent.close()
    (tmp_path / "spans.pb").write_bytes(encode_spans(exporter.get_finished_spans()).SerializeToString())

    result = tracescore("score", tmp_path / "spans.pb", "--manifests", Path(demo.__file__).parent, "--json")

    rows = json_lines(result.stdout)
    assert len(rows) == 4 * len(turns)
    assert [(row["trace_id"], row["name"], row["label"]) for row in rows if row["label"] != "pass"] == [
        (turns[-1], "invented_id", "fail")
    ]
