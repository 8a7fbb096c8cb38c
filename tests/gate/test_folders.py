"""Outputs that are a folder, with a file for each case."""

import pytest

from support.commands import tracescore
from support.gate import case_trace, findings


def folder_of(gate, name, **tools_by_case):
    (gate.path / name).mkdir()
    for case, tool in tools_by_case.items():
        (gate.path / name / f"{case}.pb").write_bytes(case_trace(case, tool).request().SerializeToString())
    return name


@pytest.fixture
def gate(gate):
    gate.config["candidate"]["outputs"] = folder_of(gate, "candidate", one="get_status", two="get_status")
    gate.anchors["outputs"] = folder_of(gate, "anchors", good="get_status", bad="restart_service")
    return gate


def test_every_command_takes_folders(gate):
    assert gate.decide()["decision"] == "promote"
    assert gate.command("canary", gate.path / "candidate").exit_code == 0
    assert tracescore("gate", "init", gate.path / "new", "--anchor-runs", gate.path / "anchors").exit_code == 0
    assert '"bad"' in (gate.path / "new/anchors.yaml").read_text()


def test_the_lock_covers_the_files_that_are_read(gate):
    gate.decide()
    (gate.path / "candidate/README.md").write_text("About these runs")
    assert gate.command("run").exit_code == 0
    (gate.path / "candidate/two.pb").write_bytes(case_trace("two").request().SerializeToString())
    assert "its outputs changed" in gate.command("run").stderr


def test_a_damaged_file_holds_the_release(gate):
    (gate.path / "candidate/more.pb").write_bytes(bytes(50))
    record = gate.decide()
    assert (record["decision"], findings(record)) == ("hold", {("unreadable_line", None)})
    assert "more.pb" in record["reasons"][0]["sentence"]


def test_a_damaged_file_of_a_holdout_is_not_named(gate):
    for source in ("baseline", "candidate"):
        gate.config[source]["holdout"] = folder_of(gate, f"{source}-holdout", secret="get_status")
    (gate.path / "candidate-holdout/secret.logs").write_bytes(bytes(50))
    assert findings(gate.decide()) == {("unreadable_line", None)}
    assert not any("secret" in path.read_text() for path in gate.out.iterdir())
