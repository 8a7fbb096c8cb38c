"""Which files of a folder are taken for telemetry. Only names decide: a damaged file's content could be anything."""

from collections.abc import Iterator
from pathlib import Path

from tracescore.common.errors import UserError

_OTHER_SUFFIXES = {
    ".md",
    ".rst",
    ".html",
    ".pdf",
    ".png",
    ".jpg",
    ".svg",
    ".yaml",
    ".yml",
    ".toml",
    ".lock",
    ".py",
    ".sh",
}
_OTHER_NAMES = {"readme", "readme.txt", "license", "license.txt", "thumbs.db", "desktop.ini", "__macosx", "__pycache__"}


def telemetry_files(folder: Path) -> list[Path]:
    """At any depth, in order of name."""
    try:
        return list(_walk(folder, set()))
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}") from None


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    # Links are followed, and one may lead back to a folder above it.
    visited.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name.lower() in _OTHER_NAMES:
            continue
        if path.is_dir():
            if path.resolve() not in visited:
                yield from _walk(path, visited)
        elif path.suffix.lower() not in _OTHER_SUFFIXES:
            yield path
