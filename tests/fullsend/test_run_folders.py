import os

import pytest

from tracescore.fullsend.run_folders import find_telemetry


def telemetry_in(folder, modified=1000):
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / "run-telemetry.jsonl"
    file.touch()
    os.utime(file, (modified, modified))
    return file


@pytest.mark.parametrize(
    ("agent", "folder", "matches"),
    [
        ("triage", "fs-tri-0a1b", True),
        ("q-a", "fs-qaa-0a1b", True),
        ("é", "fs-unk-0a1b", True),
        ("code-review", "agent-code-review-41-1800000000", True),
        (None, "fs-rev-0a1b", True),
        (None, "agent-review-41-1800000000", True),
        ("triage", "fs-rev-0a1b", False),
        ("triage", "fs-tri-0a1b-copy", False),
        ("code", "agent-code-review-41-1800000000", False),
        ("a.c", "agent-abc-41-1800000000", False),
        (None, "iteration-1", False),
    ],
)
def test_folder_names(tmp_path, agent, folder, matches):
    file = telemetry_in(tmp_path / folder)
    assert find_telemetry(tmp_path, agent) == (file if matches else None)


def test_the_newest_file_at_the_top_of_a_run_folder_wins(tmp_path):
    telemetry_in(tmp_path / "fs-tri-ff", 1)
    wanted = telemetry_in(tmp_path / "agent-triage-1-2", 2)
    for folder in ("", "fs-tri-ff/iteration-1/output", "fs-rev-aa"):
        telemetry_in(tmp_path / folder, 3)
    assert find_telemetry(tmp_path, "triage") == wanted


def test_the_file_at_the_top_counts_only_while_no_child_matches(tmp_path):
    top = telemetry_in(tmp_path)
    assert find_telemetry(tmp_path, "triage") == top
    (tmp_path / "fs-tri-aa").mkdir()
    assert find_telemetry(tmp_path, "triage") is None


def test_links_to_what_the_agent_wrote_are_not_followed(tmp_path):
    forged = telemetry_in(tmp_path / "fs-tri-aa/iteration-1/output")
    (tmp_path / "fs-tri-aa/run-telemetry.jsonl").symlink_to(forged)
    (tmp_path / "fs-tri-bb").symlink_to(forged.parent)
    assert find_telemetry(tmp_path, "triage") is None
    assert find_telemetry(tmp_path / "fs-tri-aa", "triage") is None


def test_a_missing_folder_has_no_telemetry(tmp_path):
    assert find_telemetry(tmp_path / "absent", "triage") is None
