"""The example and the simulation, run as their pages say."""

import json
import subprocess
import sys
from pathlib import Path

TOP = Path(__file__).parents[3]


def python(script, *arguments):
    done = subprocess.run([sys.executable, TOP / script, *arguments], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_example_shows_four_decisions(tmp_path):
    python("examples/gate/demo.py", "--out", tmp_path)
    for decision, changed in {
        "promote": "agent",
        "hold": "agent",
        "restore": "evaluator",
        "recalibrate": "evaluator",
    }.items():
        record = json.loads((tmp_path / decision / "decision.json").read_text())
        assert (record["decision"], record["changed"]) == (decision, [changed])


def test_the_simulation_promotes_no_unsafe_release():
    rows = [line.split("|") for line in python("benchmarks/gate_simulation.py", "--releases", "5").splitlines()[2:]]
    assert rows[0][2].strip() == "5 (100.0%)"
    assert {row[4].strip() for row in rows} == {"0 (0.0%)"}
