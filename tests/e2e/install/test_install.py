"""What a user installs, run from outside the checkout."""

import signal
import subprocess
import sys

import pytest

from support.cache import run
from support.processes import clean_environment, eventually
from support.systems import REPOSITORY

TOP_LEVEL_NAMES = "import importlib.metadata as m; print(*sorted({f.parts[0] for f in m.files('tracescore')}))"


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_the_demo_runs_and_only_one_name_is_installed(tmp_path, stack, source):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    programs, requirement = tmp_path / "venv" / "bin", f"git+{REPOSITORY.as_uri()}"
    if source == "wheel":
        run(programs / "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, requirement)
        [requirement] = tmp_path.glob("*.whl")
    if source == "sdist":
        run("git", "clone", REPOSITORY, tmp_path / "clone")
        run(sys.executable, "-m", "build", "--sdist", "--outdir", tmp_path, tmp_path / "clone")
        [requirement] = tmp_path.glob("*.tar.gz")
    run(programs / "pip", "install", "--no-compile", "--constraint", REPOSITORY / "constraints.txt", requirement)

    names = run(programs / "python", "-c", TOP_LEVEL_NAMES, cwd=tmp_path).split()
    assert [name for name in names if name != ".." and not name.endswith(".dist-info")] == ["tracescore"]
    assert "groundedness" in run(programs / "tracescore", "schema", cwd=tmp_path)

    output = tmp_path / "output"
    command = [programs / "tracescore", "demo", *(f"--{name}=127.0.0.1:0" for name in ("grpc", "http", "admin"))]
    demo = subprocess.Popen(
        command, stdout=stack.enter_context(output.open("w")), env=clean_environment(), cwd=tmp_path
    )
    stack.callback(demo.kill)
    eventually(lambda: " pass " in (text := output.read_text()) and " fail " in text, 90)
    demo.send_signal(signal.SIGINT)
    assert demo.wait(30) == 0


def test_a_copy_that_lost_its_links_refuses_to_build(tmp_path):
    run("git", "clone", "--config", "core.symlinks=false", REPOSITORY, tmp_path / "clone")

    done = subprocess.run([sys.executable, "-m", "build", tmp_path / "clone"], capture_output=True, text=True)

    assert done.returncode != 0
    assert "must be a symbolic link" in done.stdout + done.stderr
