"""A scorer that raises, hangs, crashes or returns nonsense costs only its own score."""

import pytest

from support.commands import json_lines, tracescore
from support.telemetry import genai_trace, write_traces

SCORERS = """
import os, re, sys
from tracescore import Verdict

def fine(run):
    print("noise that must not reach the results")
    return Verdict.passed(run.output)

def raises(run):
    raise KeyError("secret content")

def exits(run):
    sys.exit(3)

def crashes(run):
    os.kill(os.getpid(), 9)

def backtracks(run):
    re.match(r"(a+)+$", "a" * 100 + "b")

def not_a_number(run):
    return Verdict.passed(value=float("nan"))
"""
REASONS = {
    "raises": "scorer_raised",
    "exits": "scorer_crashed",
    "crashes": "scorer_crashed",
    "backtracks": "scorer_timeout",
    "not_a_number": "bad_verdict",
    "fine": None,
}


@pytest.fixture
def manifest(tmp_path):
    (tmp_path / "unruly.py").write_text(SCORERS)
    entries = (f"{{id: {name}, name: {name}, scorer: 'unruly:{name}', version: 1, time_limit: 1s}}" for name in REASONS)
    return f'agent: "*"\nmeasurements: [{", ".join(entries)}]'


def test_in_a_file(tmp_path, manifest):
    (tmp_path / "manifest.yaml").write_text(manifest)
    runs = write_traces(tmp_path / "runs.jsonl", [genai_trace("All well.")])
    result = tracescore("score", runs, "--manifests", tmp_path / "manifest.yaml", "--json")
    rows = json_lines(result.stdout)
    assert {row["name"]: row.get("reason") for row in rows} == REASONS
    assert [row["label"] for row in rows] == ["error"] * 5 + ["pass"]
    assert rows[-1]["explanation"] == "All well."
    assert "secret content" not in result.output


def test_in_the_service_a_run_that_crashes_its_scorer_is_not_tried_again_after_a_restart(serve, manifest):
    service = serve(manifest=manifest)
    service.send(genai_trace().request())
    assert {row["name"]: row.get("reason") for row in service.wait_for_rows(6, 60)} == REASONS
    service.kill()
    service.start()
    assert not service.metric("tracescore_job_backlog")
    assert (service.terminate(), len(service.rows())) == (0, 6)
