import json

from support.commands import json_lines
from support.scores import a_score
from tracescore.exporter.destinations.jsonl import FILE_NAME, ROTATED_FILES, JsonlFile


def all_rows(folder):
    return [row for path in sorted(folder.glob("*.jsonl")) for row in json_lines(path.read_text())]


def test_a_crash_at_any_byte_leaves_each_row_once_and_whole(tmp_path):
    scores = [a_score(explanation="naïve\nline") for _ in range(4)]
    lines = [json.dumps(score.row(), separators=(",", ":")) + "\n" for score in scores]
    for cut in range(len(lines[0]), len("".join(lines[:3])) + 1, 37):
        (tmp_path / FILE_NAME).write_text("".join(lines)[:cut])
        JsonlFile(tmp_path).send(scores[1:])
        assert all_rows(tmp_path) == [score.row() for score in scores]


def test_rotation_with_every_delivery_repeated_after_a_restart(tmp_path):
    scores = [a_score() for _ in range(12)]
    for start in range(0, 12, 2):
        for _ in range(3):
            JsonlFile(tmp_path, rotate_bytes=100).send(scores[start : start + 2])
    assert all_rows(tmp_path) == [score.row() for score in scores]
    assert len(list(tmp_path.iterdir())) == 6


def test_a_delivery_in_parts_is_written_once_whether_it_is_repeated_with_a_restart_or_without(tmp_path):
    scores = [a_score() for _ in range(4)]
    first, restarted = JsonlFile(tmp_path, rotate_bytes=1), JsonlFile(tmp_path, rotate_bytes=1)
    for file in (first, first, restarted):
        file.send(scores[:2])
        file.send(scores[2:])
    assert all_rows(tmp_path) == [score.row() for score in scores]


def test_old_files_are_deleted_and_a_removed_file_comes_back(tmp_path):
    file, scores = JsonlFile(tmp_path, rotate_bytes=1), [a_score() for _ in range(16)]
    for score in scores[:-1]:
        file.send([score])
        file.end_delivery()
    (tmp_path / FILE_NAME).unlink()
    file.send(scores[-1:])
    assert all_rows(tmp_path) == [score.row() for score in [*scores[-2 - ROTATED_FILES : -2], scores[-1]]]


def test_a_delivery_that_0_1_0_wrote_before_it_stopped_is_not_written_again_with_the_newer_fields(tmp_path):
    scores = [a_score(explanation='a ,"value": in the text', reason="why") for _ in range(2)]
    older = {key: value for key, value in scores[0].row().items() if key != "ended_at"}
    (tmp_path / FILE_NAME).write_text(json.dumps(older, separators=(",", ":")) + "\n")
    JsonlFile(tmp_path).send(scores)
    assert all_rows(tmp_path) == [older, scores[1].row()]
