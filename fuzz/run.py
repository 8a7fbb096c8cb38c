"""Fuzz what reads untrusted input: python fuzz/run.py [TARGET] [--seconds N]

Each target's corpus, and one input for each kind of failure, are kept under build/fuzz/TARGET/.
"""

import argparse
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
TARGETS = ("json_request", "json_file", "protobuf_request", "dialects", "manifest")


def fuzz(target, seconds):
    """Whether the target held. It gets a process of its own, since libFuzzer ends the one that it runs in."""
    folder = HERE.parent / "build" / "fuzz" / target
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.glob("finding-*"):
        old.unlink()
    with (folder / "log").open("w") as log:
        status = subprocess.call([sys.executable, HERE / "engine.py", target, folder, str(seconds)], stderr=log)
    lines = (folder / "log").read_text(errors="replace").splitlines()
    executions = next((line.split()[-1] for line in lines if line.startswith("stat::number_of_executed_units")), "0")
    findings = sorted(folder.glob("finding-*"))
    print(f"{target}: {int(executions):,} executions, {len(findings)} findings", *findings, sep="\n  ", flush=True)
    if status or findings:
        print(f"  see {folder / 'log'}", flush=True)
    return not status and not findings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", nargs="?", choices=TARGETS, help="all of them by default")
    parser.add_argument("--seconds", type=int, default=60, help="for each target (default: 60)")
    arguments = parser.parse_args()
    if arguments.seconds < 1:
        parser.error("--seconds must be at least 1")
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "-r", HERE / "requirements.txt"], check=True)
    held = [fuzz(target, arguments.seconds) for target in TARGETS if arguments.target in (None, target)]
    sys.exit(not all(held))


if __name__ == "__main__":
    main()
