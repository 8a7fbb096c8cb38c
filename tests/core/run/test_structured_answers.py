"""Pydantic AI has the model give a structured answer by asking for a tool, which never runs."""

import json

import pytest

from support.commands import score_with
from support.telemetry import FIXTURES, Trace
from tracescore.receiver.files import read_runs

RECORDING = FIXTURES / "frameworks" / "pydantic-ai-structured.jsonl.gz"


@pytest.mark.parametrize(
    ("question", "calls", "answer"),
    [
        pytest.param("Is checkout healthy?", ["get_status"], '{"healthy":false}', id="after a tool"),
        pytest.param("Is cart healthy?", [], '{"healthy":true}', id="retried"),
        pytest.param("Is mail healthy?", ["get_status"], '{"healthy":false}', id="one of several types"),
    ],
)
def test_the_answer_is_no_tool_call(question, calls, answer):
    [run] = [run for run in read_runs([RECORDING], (), pytest.fail) if run.input == question]

    assert [call.name for call in run.tool_calls] == calls
    assert run.output == answer
    assert score_with("genai_fitness", run).label == "pass"


def test_another_frameworks_tool_of_that_name_is_a_call():
    trace = Trace()
    reply = [{"role": "assistant", "parts": [{"type": "tool_call", "name": "final_result"}]}]
    trace.chat(trace.agent(), {"gen_ai.output.messages": json.dumps(reply)})

    assert [call.name for call in trace.run().tool_calls] == ["final_result"]
