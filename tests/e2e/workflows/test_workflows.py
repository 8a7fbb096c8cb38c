"""The project's GitHub Actions workflows, and the one that it ships, under actionlint."""

import subprocess
from pathlib import Path

import pytest

from support.conda import conda_environment

ROOT = Path(__file__).parents[3]
EXAMPLE = ROOT / "examples" / "fullsend" / "github-actions.yml"
WORKFLOWS = [EXAMPLE, *sorted(file for file in ROOT.glob(".github/workflows/*") if file.is_file())]


@pytest.fixture(scope="module")
def lint():
    programs = conda_environment("actionlint", "actionlint=1.7.12", "shellcheck=0.11.0")
    command = [programs / "actionlint", "-shellcheck", programs / "shellcheck"]
    return lambda file: subprocess.run([*command, file], cwd=ROOT, capture_output=True, text=True)


@pytest.mark.parametrize("workflow", WORKFLOWS, ids=lambda file: file.name)
def test_actionlint_finds_nothing(lint, workflow):
    done = lint(workflow)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"), [("inputs.agent", "inputs.agnet", "agnet"), ('"$AGENT"', "$AGENT", "SC2086")]
)
def test_actionlint_would_find_a_mistake(lint, tmp_path, right, wrong, complaint):
    broken = tmp_path / "broken.yml"
    broken.write_text(EXAMPLE.read_text().replace(right, wrong))
    assert complaint in lint(broken).stdout
