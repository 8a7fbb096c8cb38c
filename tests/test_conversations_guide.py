"""The guide to conversations: its commands print what it says, and its manifests are the example's."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TOP = Path(__file__).parents[1]
EXAMPLE = TOP / "examples/refunds"
GUIDE = (TOP / "docs/conversations.md").read_text()
SESSIONS = re.findall(r"```console\n(.*?)```", GUIDE, re.DOTALL)


def test_the_manifests_are_the_examples():
    shown = dict(re.findall(r"```yaml\n# (\S+)\n(.*?)```", GUIDE, re.DOTALL))
    assert shown == {path.name: path.read_text() for path in EXAMPLE.glob("*.yaml")}


@pytest.mark.parametrize("session", SESSIONS, ids=range(len(SESSIONS)))
def test_the_commands_print_what_is_shown(tmp_path, session):
    lines = session.splitlines()
    script = "\n".join(line.removeprefix("$ ") for line in lines if line.startswith("$ "))
    shown = [line for line in lines if not line.startswith("$ ")]
    folder = shutil.copytree(EXAMPLE, tmp_path / "refunds")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    # The guide leaves out the summary, which follows a blank line.
    assert done.stdout.split("\n\n")[0].splitlines() == shown
