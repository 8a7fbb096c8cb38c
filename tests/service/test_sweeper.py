import pytest

from support.chats import manifest_text
from support.telemetry import genai_trace
from tracescore.core.conventions.genai import GenAI


@pytest.mark.parametrize("method", ["agent_name", "response_id", "conversation_id"])
def test_a_dialects_bug_on_one_trace_costs_only_that_run(pipeline, monkeypatch, method):
    service, read = pipeline(manifest_text({"scorer": "outcome"})), getattr(GenAI, method)
    broken, sound = genai_trace(), genai_trace()
    ids = {span.span_id for span in broken.spans}
    monkeypatch.setattr(GenAI, method, lambda self, span: 1 / 0 if span.span_id in ids else read(self, span))

    service.send(broken)
    service.send(sound)
    service.wait(10)
    service.crash()
    service.wait(10)

    assert [score.row()["trace_id"] for score in service.scores] == [sound.id.hex()]
