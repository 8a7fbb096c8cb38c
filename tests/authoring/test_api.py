import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import tracescore
from support import commands
from support.chats import chat
from support.telemetry import Trace, genai_trace, write_traces

NEEDS_VERIFY = {"scorer": "tool_policy", "rules": [{"tool": "refund", "requires": {"tool": "verify"}}]}


def manifest(*measurements, **keys):
    entries = [{"id": f"em-{number}", "version": 1} | entry for number, entry in enumerate(measurements)]
    return {"agent": "*", "measurements": entries} | keys


def job(*tools):
    """One span with an agent under it for each tool. Only a manifest's `root` makes them one run."""
    trace = Trace()
    trace.root = trace.span("job")
    for tool in tools:
        trace.tool(tool, trace.agent(parent=trace.root))
    return trace


def rows_of_the_command(path, keys):
    (manifest_path := path.with_name("manifest.yaml")).write_text(yaml.safe_dump(keys))
    return commands.json_lines(commands.tracescore("score", path, "--manifests", manifest_path, "--json").stdout)


def test_the_example_passes():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2] / "examples/pytest", capture_output=True, text=True)
    assert "2 passed" in done.stdout, done.stdout


def test_scores_are_those_of_the_command_with_history_and_whole_conversations(tmp_path):
    path = write_traces(tmp_path / "runs", [*reversed(chat("a", "verify", "refund")), *chat("b", "refund")])
    keys = manifest(NEEDS_VERIFY, {"scorer": "tool_loop", "scope": "conversation"})
    rows = [score.row() for score in tracescore.score(tracescore.read_runs(str(path)), keys)]
    assert rows == rows_of_the_command(path, keys)
    assert [row["label"] for row in rows] == ["pass", "pass", "pass", "fail", "pass"]


def test_a_manifests_root_divides_runs_that_were_read_without_it(tmp_path):
    first, second = job("verify", "refund"), job("refund")
    path = write_traces(tmp_path / "runs", [first, second, job()])
    keys = manifest(NEEDS_VERIFY, root={"name": "job"})
    runs = tracescore.read_runs([path])
    scores = tracescore.score(runs, keys)
    assert [score.row() for score in scores] == rows_of_the_command(path, keys)
    assert [(score.subject.span_id, score.label) for score in scores[:2]] == [
        (first.root.span_id.hex(), "pass"),
        (second.root.span_id.hex(), "fail"),
    ]
    assert tracescore.score(runs[-1], keys) == scores[1:2]
    assert tracescore.score(tracescore.read_runs(path, manifest=keys), keys) == scores


def test_an_unreadable_part_raises_unless_someone_is_told(tmp_path):
    path = write_traces(tmp_path / "runs", [genai_trace()])
    path.write_text(path.read_text() + "{broken\n")
    with pytest.raises(tracescore.UserError, match="line 2"):
        tracescore.read_runs(path)
    problems = []
    assert len(tracescore.read_runs(path, on_unreadable=problems.append)) == len(problems) == 1
    with pytest.raises(tracescore.UserError, match="No such file"):
        tracescore.read_runs(tmp_path / "absent")


def test_runs_without_a_manifest_are_warned_of_and_a_bad_manifest_raises():
    with pytest.warns(UserWarning, match="no manifest is for the agent 'ops-agent'"):
        assert tracescore.score([genai_trace().run()], manifest({"scorer": "outcome"}, agent="other")) == []
    with pytest.raises(tracescore.UserError, match="max_repeat"):
        tracescore.score([], manifest({"scorer": "tool_loop", "max_repeat": 1}))


def test_importing_the_package_loads_none_of_it():
    code = "import sys, tracescore; print([name for name in sys.modules if name.startswith('tracescore.')])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


def test_likely_slips_are_explained():
    with pytest.raises(TypeError, match="read_runs"):
        tracescore.score("traces/")
    with pytest.raises(tracescore.UserError, match="only text, numbers"):
        tracescore.score([], manifest({"scorer": "outcome", "name": Path("a")}))


def test_a_notebook_can_complete_the_public_names():
    assert set(tracescore.__all__) <= set(dir(tracescore))
