"""Real systems, built or installed once into a cache outside the checkout."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

CACHE = Path(os.environ.get("E2E_CACHE", Path.home() / ".cache" / "tracescore-e2e"))


def cached(name, recipe, build):
    """The folder that `build(folder)` filled. It is built again when the text `recipe` changes."""
    folder = CACHE / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:10]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            (folder / ".complete").touch()
    return folder


def run(*command, cwd=None, **env):
    """Returns standard output, and fails with all the output."""
    assert shutil.which(command[0]), f"{command[0]} is needed for this suite; see CONTRIBUTING.md"
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done.stdout


def python_environment(name, requirements):
    """The `bin` folder of a virtual environment that holds the pinned file `requirements`."""

    def build(folder):
        run(sys.executable, "-m", "venv", folder)
        run(folder / "bin" / "pip", "install", "--quiet", "--requirement", requirements)

    return cached(name, sys.version + requirements.read_text(), build) / "bin"


def debian_program(package, program):
    """The program from PATH, or else unpacked from Debian's package, which needs no root and starts no service."""

    def build(folder):
        run("apt-get", "download", package, cwd=folder)
        run("dpkg-deb", "--extract", *folder.glob("*.deb"), folder)

    return shutil.which(program) or cached(package, package, build) / "usr" / "bin" / program
