import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.stand_in import Answer
from support.telemetry import Trace, genai_trace, write_traces
from tracescore.fullsend.results_folder import Slot, record
from tracescore.scorers.engine.scoring import score_inline
from tracescore.scorers.manifests.manifest_set import Manifests

MEASUREMENTS = ("trace_fitness|em-001@1", "run_health|em-002@1")


def lines_of(trace, *suffixes):
    return [f"{trace.id.hex()}|{measurement}{suffix}" for suffix in suffixes for measurement in MEASUREMENTS]


def fullsends_row(job, span_id):
    row = {"name": "trace_fitness", "label": "pass", "explanation": "theirs", "trace_id": job.trace.id.hex()}
    return json.dumps(row | {"span_id": span_id, "version": "em-001@1", "value": 1}, separators=(",", ":"))


def add_second_run(job, agent="triage"):
    second = job.trace.fullsend(agent, job.trace.root)
    job.trace.spans.reverse()
    write_traces(job.telemetry, [job.trace])
    return second.span_id.hex()


def test_further_runs_of_a_trace_add_their_span_id(job):
    second = add_second_run(job)
    for _ in range(2):
        job.measure()
    assert job.lines() == lines_of(job.trace, "", f"|{second}")
    assert [row["span_id"] for row in job.rows()] == [job.trace.root.span_id.hex()] * 2 + [second] * 2


def test_a_line_without_a_row_stands_for_the_first_run(job):
    second = add_second_run(job)
    job.ledger_file.write_text("\n".join(lines_of(job.trace, "")))
    job.measure()
    assert [row["span_id"] for row in job.rows()] == [second] * 2
    assert job.lines() == lines_of(job.trace, "", f"|{second}")


def test_runs_of_one_trace_in_two_files_share_a_folder(job, tmp_path):
    later = Trace("fullsend")
    later.id = job.trace.id
    root = later.fullsend()
    files = [job.telemetry, write_traces(tmp_path / "later.jsonl", [later])]
    for job.telemetry in files * 2:
        job.measure("--out-dir", job.folder)
    assert len(job.rows()) == 4
    assert job.lines() == lines_of(job.trace, "", f"|{root.span_id.hex()}")


@pytest.mark.parametrize(("whole_rows", "whole_lines"), [(0, 0), (1, 0), (3, 0), (4, 0), (4, 1), (4, 3)])
def test_a_crash_at_any_point_leaves_each_row_once(job, whole_rows, whole_lines):
    add_second_run(job)
    job.measure()
    rows, lines = job.rows(), job.lines()
    written = [*job.rows_file.read_text().splitlines(keepends=True), ""]
    job.rows_file.write_text("".join(written[:whole_rows]) + written[whole_rows][:40])
    job.ledger_file.write_text("".join(f"{line}\n" for line in lines[:whole_lines]))
    job.measure()
    assert (job.rows(), job.lines()) == (rows, lines)


@pytest.mark.parametrize("ending", ["\n", "\r\n", ""])
@pytest.mark.parametrize("has_span_id", [True, False])
def test_a_row_that_fullsend_wrote_before_it_crashed_is_kept(job, ending, has_span_id):
    job.rows_file.write_text(fullsends_row(job, job.trace.root.span_id.hex() if has_span_id else "") + ending)
    job.measure()
    assert [(row["name"], row["explanation"] == "theirs") for row in job.rows()] == [
        ("trace_fitness", True),
        ("run_health", False),
    ]
    assert job.lines() == lines_of(job.trace, "")


def test_a_ledger_saved_on_windows_is_honoured(job):
    job.ledger_file.write_text("\r\n".join(lines_of(job.trace, "")), encoding="utf-8-sig")
    job.measure()
    assert not job.rows_file.exists()


def test_a_new_version_is_scored_again(job, tmp_path):
    job.measure()
    text, job.manifest = job.manifest.read_text(), tmp_path / "triage.yaml"
    job.manifest.write_text(text.replace("version: 1", "version: 2", 1))
    job.measure()
    assert [row["version"] for row in job.rows()] == ["em-001@1", "em-002@1", "em-001@2"]


def test_a_judge_is_not_asked_again(job, tmp_path, stand_in):
    message = {"role": "assistant", "content": json.dumps({"reasoning": "Fine.", "score": 5})}
    stand_in.answer = lambda _: Answer(200, {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})
    write_traces(job.telemetry, [genai_trace()])
    job.manifest = tmp_path / "judged.yaml"
    job.manifest.write_text(
        f"agent: ops-agent\njudge: {{base_url: '{stand_in.url}/v1', model: m}}\n"
        "measurements: [{id: em-1, scorer: task_adherence, version: 1}]"
    )
    for _ in range(2):
        job.measure()
    assert [row["label"] for row in job.rows()] == ["pass"]
    assert len(stand_in.received) == 1


def test_writers_at_the_same_time_leave_each_line_once(job):
    [manifest] = Manifests.load(job.manifest)
    scores = score_inline(job.trace.run(), manifest).scores
    results = {Slot(s.subject.trace_id, s.name, s.version, s.subject.span_id, True): s for s in scores}
    with ThreadPoolExecutor(8) as pool:
        written = list(pool.map(record, [job.folder] * 8, [results] * 8))
    assert sum(map(len, written)) == len(job.rows()) == len(job.lines()) == 2


@pytest.mark.parametrize("name", ["eval-measurements.jsonl", "eval-measure-ledger.txt"])
def test_nothing_is_written_through_a_link(job, tmp_path, name):
    (job.folder / name).symlink_to(tmp_path / "elsewhere")
    assert "symbolic link" in job.measure(status=2).stderr
    assert not (tmp_path / "elsewhere").exists()
