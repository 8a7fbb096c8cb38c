import pytest

from support.commands import json_lines, tracescore
from support.stand_in import Answer, StandIn
from support.telemetry import FIXTURES, fullsend_trace, write_traces


@pytest.fixture(autouse=True)
def github(stack, monkeypatch):
    """Stands in for GitHub in every test, so that none can reach the real one or see a real token."""
    stand_in = stack.enter_context(StandIn(lambda _: Answer(404)))
    monkeypatch.setenv("GITHUB_API_URL", stand_in.url)
    monkeypatch.delenv("GH_TOKEN", raising=False)
    monkeypatch.delenv("GITHUB_TOKEN", raising=False)
    return stand_in


class Job:
    """A run folder that holds one passing run."""

    def __init__(self, folder):
        folder.mkdir(parents=True)
        self.folder, self.trace = folder, fullsend_trace()
        self.telemetry = write_traces(folder / "run-telemetry.jsonl", [self.trace])
        self.manifest = FIXTURES / "fullsend" / "manifest.yaml"
        self.rows_file, self.ledger_file = folder / "eval-measurements.jsonl", folder / "eval-measure-ledger.txt"

    def run(self, *flags, status=0, **env):
        result = tracescore("eval-measure", "--telemetry", self.telemetry, *flags, env=env)
        assert result.exit_code == status, result.output
        return result

    def measure(self, *flags, **options):
        return self.run("--registry", self.manifest, *flags, **options)

    def rows(self):
        return json_lines(self.rows_file.read_text())

    def lines(self):
        return self.ledger_file.read_text().splitlines()

    def wrote_nothing(self):
        return list(self.folder.iterdir()) == [self.telemetry]


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path / "output" / "fs-tri-0a1b2c")
