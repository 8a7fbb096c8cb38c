import pytest

from support.chats import FEW_CALLS, VERIFY_FIRST, chat, labels_on, manifest_text
from support.commands import json_lines, tracescore
from support.telemetry import FIXTURES, fullsend_trace, write_traces


def test_the_recordings_give_fullsends_rows_once(job):
    job.telemetry = FIXTURES / "fullsend" / "run-telemetry.jsonl"
    expected = json_lines((FIXTURES / "fullsend" / "expected.jsonl").read_text())
    for _ in range(2):
        job.measure("--out-dir", job.folder)

    def fields(rows):
        keys = ("trace_id", "name", "span_id", "version", "label", "value", "agent", "work_item_id")
        return sorted([row.get(key) for key in keys] for row in rows)

    assert fields(job.rows()) == fields(expected)
    assert sorted(job.lines()) == sorted(f"{row['trace_id']}|{row['name']}|{row['version']}" for row in expected)


def test_a_failing_score_is_printed_and_the_telemetry_is_left_alone(job):
    before = write_traces(job.telemetry, [fullsend_trace(unmatched=True)]).read_bytes()
    assert "unmatched=1" in job.measure().stdout
    assert [row["label"] for row in job.rows()] == ["pass", "fail"]
    assert job.telemetry.read_bytes() == before


def test_a_torn_last_line_costs_only_itself(job):
    job.telemetry.write_text(job.telemetry.read_text() + '{"resourceSpans": [{')
    assert "line 2" in job.measure().stderr
    assert len(job.rows()) == 2


def test_another_agents_run_makes_no_folder(job, tmp_path):
    write_traces(job.telemetry, [fullsend_trace(agent="review")])
    assert "another agent" in job.measure("--out-dir", tmp_path / "scores").stderr
    assert not (tmp_path / "scores").exists()


def test_missing_telemetry_is_no_error_and_fetches_nothing(job, github):
    job.telemetry.unlink()
    assert "no telemetry" in job.run("--agent", "triage").stderr
    assert not github.received


def test_a_missing_manifest_is_no_error(job, tmp_path):
    assert "no manifest" in job.run("--registry", tmp_path / "absent.yaml").stderr
    assert job.wrote_nothing()


def test_a_broken_manifest_is_an_error(job, tmp_path):
    job.manifest = tmp_path / "triage.yaml"
    job.manifest.write_text("agent: triage\nmeasurements:\n  - {id: a|b, scorer: run_health, version: 1}\n")
    assert "triage.yaml:3" in job.measure(status=2).stderr


@pytest.mark.parametrize("name", ["../triage", "a/b", "a\\b", "a..b", " "])
def test_an_agent_name_cannot_be_a_path(job, github, name):
    assert "--agent" in job.run("--agent", name, status=2).stderr
    assert not github.received


@pytest.mark.parametrize("flags", [("--agent", "triage"), ("--output-dir", "."), ("--agent", "a", "--output-dir", "")])
def test_both_the_telemetry_and_the_manifest_must_be_named(flags):
    result = tracescore("eval-measure", *flags)
    assert result.exit_code == 2
    assert "give --" in result.stderr


def test_turns_are_linked_as_by_score(job):
    traces = chat("a", "verify", "refund")
    write_traces(job.telemetry, traces)
    job.manifest = job.folder / "manifest.yaml"
    job.manifest.write_text(manifest_text(VERIFY_FIRST, FEW_CALLS))
    for _ in range(2):
        job.measure()

    assert [labels_on(job.rows(), traces, name) for name in ("first", "few")] == [["pass", "pass"], ["", "fail"]]
