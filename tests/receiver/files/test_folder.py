import pytest

from support.commands import json_lines, tracescore
from support.telemetry import genai_trace


@pytest.fixture
def folder(tmp_path):
    """One run, spread over two files."""
    trace = genai_trace()
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "a/b/rest").write_bytes(trace.request(trace.spans[1:]).SerializeToString())
    (tmp_path / "root.txt").write_bytes(trace.request(trace.spans[:1]).SerializeToString())
    return tmp_path


def test_all_depths_are_read_and_only_known_names_are_passed_over(folder):
    for name in ("README", "a/notes.MD", "manifest.yaml", ".DS_Store"):
        (folder / name).write_text("words")
    (folder / "a/loop").symlink_to(folder)
    result = tracescore("inspect", folder, "--json")
    [run] = json_lines(result.stdout)
    assert (len(run["tool_calls"]), run["agent"], result.stderr) == (1, "ops-agent", "")


@pytest.mark.parametrize("content", [b"", bytes(100), b'{"resourceSp', b"\x1f\x8b", b"PK\x03\x04", b'{"a": 1}', None])
def test_a_file_that_cannot_be_read_is_named(folder, content):
    path = folder / "a/damaged"
    path.symlink_to("gone") if content is None else path.write_bytes(content)
    result = tracescore("inspect", folder, "--json")
    assert (len(json_lines(result.stdout)), f"{path}: " in result.stderr) == (1, True)


def test_a_folder_without_telemetry_is_refused(tmp_path):
    result = tracescore("score", tmp_path)
    assert (result.exit_code, "holds no file of telemetry" in result.stderr) == (2, True)
