"""Takes four releases through the gate, and fails unless each gets the decision that its folder is named for."""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

import agent
import judge

from tracescore.cli.main import main as tracescore

HERE = Path(__file__).parent
STORIES = {
    "promote": (0, "A better release, under the same evaluator"),
    "hold": (11, "A better average that hides one restart without approval"),
    "restore": (12, "A cheaper judge that passes the forbidden write"),
    "recalibrate": (13, "A newer judge that notices stale evidence, in the baseline too"),
}


def prepare(folder, judge_url):
    """Work on a copy, since the stand-in judge's port differs from run to run and is pinned."""
    for file in HERE.rglob("*.yaml"):
        copy = folder / file.relative_to(HERE)
        copy.parent.mkdir(exist_ok=True)
        copy.write_text(file.read_text(encoding="utf-8").replace("http://127.0.0.1:8000/v1", judge_url), "utf-8")
    for name, scripts in agent.OUTPUTS.items():
        agent.record(scripts, folder / f"{name}.jsonl")


def gate(*arguments):
    """The same as `tracescore gate ...` in a shell. Returns its exit status."""
    try:
        tracescore(["gate", *map(str, arguments)])
    except SystemExit as end:
        return end.code


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/gate-example"), help="where the evidence goes")
    out, surprises = parser.parse_args().out, []
    os.environ["no_proxy"] = "127.0.0.1"
    with judge.serving() as url, tempfile.TemporaryDirectory() as work:
        prepare(Path(work), url)
        for name, (status, story) in STORIES.items():
            print(f"\n=== {story}", flush=True)
            gate_file = Path(work, name, "gate.yaml")
            if gate("pin", gate_file) != 0 or gate("run", gate_file, "--out", out / name) != status:
                surprises.append(name)
        shutil.copytree(work, out / "inputs", dirs_exist_ok=True)
    if surprises:
        sys.exit(f"\nThese did not get the expected decision: {', '.join(surprises)}")


if __name__ == "__main__":
    main()
