"""Judges against llama.cpp's server. The model is tiny: this shows the protocol, and nothing about accuracy."""

import json
from pathlib import Path

import pytest
import yaml

from support.cache import cached, python_environment, run
from support.commands import json_lines, tracescore
from support.conda import conda_environment
from support.processes import Server, free_address
from support.telemetry import genai_trace, write_traces

HERE = Path(__file__).parent
KEY = "test-key"
TOOLS = {
    "gen_ai.tool.definitions": json.dumps(
        [{"type": "function", "name": "get_status", "parameters": {"type": "object"}}]
    )
}
JUDGES = [
    {"scorer": "llm_judge", "rubric": "The answer is polite.", "reasons": ["rude", "silent"]},
    {"scorer": "task_adherence"},
    {"scorer": "tool_input_accuracy"},
    {"scorer": "groundedness"},
]


@pytest.fixture(scope="module")
def base_url(tmp_path_factory):
    def build(folder):
        python = python_environment("gguf", HERE / "requirements.txt") / "python"
        run(python, HERE / "make_model.py", folder / "model.gguf", HF_HUB_DISABLE_TELEMETRY="1")

    model = cached("model", (HERE / "make_model.py").read_text(), build) / "model.gguf"
    address = free_address()
    host, port = address.split(":")
    command = [conda_environment("llama", "llama.cpp=9222=cpu*") / "llama-server", "--model", model, "--alias", "tiny"]
    command += ["--host", host, "--port", port, "--api-key", KEY, "--ctx-size", 2048, "--parallel", 1, "--threads", 1]
    # Without a penalty, a model this small repeats itself until it is cut off.
    command += ["--repeat-penalty", 1.3, "--seed", 1]
    with Server("llama", tmp_path_factory.mktemp("llama"), command, f"http://{address}/health", start_seconds=180):
        yield f"http://{address}/v1"


def manifest(base_url, judges):
    judge = {"base_url": base_url, "model": "tiny", "api_key_env": "KEY", "temperature": 0, "timeout": "5m"}
    measurements = [{"id": f"em-{number}", "version": 1} | each for number, each in enumerate(judges)]
    return yaml.safe_dump({"agent": "*", "judge": judge | {"concurrency": 1}, "measurements": measurements})


def score_file(folder, base_url, trace, key=KEY):
    (folder / "manifest.yaml").write_text(manifest(base_url, JUDGES[:1]))
    runs = write_traces(folder / "runs.jsonl", [trace])
    [row] = json_lines(
        tracescore("score", runs, "--manifests", folder / "manifest.yaml", "--json", env={"KEY": key}).stdout
    )
    return row


def test_every_judge_gives_a_well_formed_score_in_the_service(base_url, serve):
    service = serve(manifest=manifest(base_url, JUDGES), env={"KEY": KEY})
    service.send(genai_trace(attributes=TOOLS).request())
    rows = service.wait_for_rows(len(JUDGES), 600)
    for row in rows:
        details = row["details"]
        assert row["label"] == ("pass" if details["score"] >= 3 else "fail")
        assert (row["value"], details["model"]) == ((details["score"] - 1) / 4, "tiny")
        assert min(details["input_tokens"], details["output_tokens"], details["latency_ms"]) > 0
    assert service.metric("tracescore_judge_tokens_total", type="input") == sum(
        row["details"]["input_tokens"] for row in rows
    )


def test_the_servers_context_overflow_is_recognised(base_url, tmp_path):
    row = score_file(tmp_path, base_url, genai_trace("A long answer. " * 2000))
    assert (row["label"], row["reason"]) == ("error", "judge_context_overflow")


def test_the_servers_refusal_of_a_key_is_recognised(base_url, tmp_path):
    row = score_file(tmp_path, base_url, genai_trace(), key="wrong")
    assert (row["label"], row["reason"]) == ("error", "judge_unauthorized")
