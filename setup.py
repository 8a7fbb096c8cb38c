"""Stops a build from a copy that has lost its symbolic links, which would give a package with folders missing."""

from pathlib import Path

from setuptools import setup

if lost := [name for name in ("exporter", "receiver", "scorers") if not Path("tracescore", name).is_dir()]:
    raise SystemExit(
        f"tracescore/{lost[0]} must be a symbolic link to ../{lost[0]}, and this copy has lost it. "
        "Build from an sdist, or from `git clone --config core.symlinks=true`."
    )

setup()
