"""Finding the telemetry that fullsend itself recorded, and never a copy that the agent could have written."""

import re
from pathlib import Path

import structlog

from tracescore.common.errors import UserError

TELEMETRY_FILE = "run-telemetry.jsonl"

log = structlog.get_logger()


def find_telemetry(output_dir: Path, agent: str | None) -> Path | None:
    """The newest file at the top of one of the agent's run folders. Without an agent, any agent's."""
    pattern = _folder_pattern(agent)
    try:
        children = [child for child in output_dir.iterdir() if re.fullmatch(pattern, child.name)]
        # A run folder without telemetry still counts, or a file planted beside it would be scored in its place.
        folders = [child for child in children if _is_no_link(child) and child.is_dir()] or [output_dir]
        files = [file for folder in folders if _is_no_link(file := folder / TELEMETRY_FILE) and file.is_file()]
        return max(files, key=lambda file: (file.stat().st_mtime_ns, file), default=None)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}") from None


def _folder_pattern(agent: str | None) -> str:
    slug, name = (_slug(agent), re.escape(agent)) if agent else ("[a-z0-9]{3}", ".+")
    return f"fs-{slug}-[0-9a-f]+|agent-{name}-[0-9]+-[0-9]+"


def _slug(agent: str) -> str:
    start = re.sub("[^a-z0-9]", "", agent)[:3] or "unk"
    return start.ljust(3, start[-1])


def _is_no_link(path: Path) -> bool:
    if linked := path.is_symlink():
        log.warning("ignoring a symbolic link, since it may lead to what the agent wrote", path=str(path))
    return not linked
