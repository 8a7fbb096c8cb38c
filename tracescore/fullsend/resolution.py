"""Which manifest an agent gets: its repository's own, or else fullsend's stock one."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import structlog

from tracescore.common.errors import UserError
from tracescore.common.text import printable
from tracescore.common.yaml_file import YamlFile
from tracescore.fullsend.github import REPOSITORY, NotFetched, fetch
from tracescore.fullsend.untrusted import parse_untrusted
from tracescore.scorers.manifests.manifest_set import Manifests

log = structlog.get_logger()


def agent_name(text: str) -> str:
    """As it appears in the names of manifests and run folders."""
    name = text.strip().lower()
    if not name or not name.isprintable() or any(part in name for part in ("/", "\\", "..")):
        raise UserError(f"--agent '{printable(text)}': expected a name with no slash, backslash or '..'")
    return name


def manifest_path(agent: str) -> str:
    return f"eval/measurements/{agent}.yaml"


def local_manifest(path: Path) -> Manifests | None:
    try:
        path.stat()
    except FileNotFoundError:
        log.info("there is no such manifest", path=str(path))
        return None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    log.info("using a local manifest", path=str(path))
    return Manifests.load(path)


def stock_manifest(agent: str, environment: Mapping[str, str]) -> Manifests | None:
    """None whatever goes wrong, since the job's owner can mend neither GitHub nor another's file."""
    path = manifest_path(agent)
    try:
        commit, content = fetch(path, environment)
        digest = hashlib.sha256(content).hexdigest()
        log.info("fetched the manifest", repository=REPOSITORY, path=path, commit=commit, sha256=digest)
        return Manifests([parse_untrusted(YamlFile(Path(REPOSITORY, path), content))])
    except (NotFetched, UserError) as error:
        log.warning("cannot use the stock manifest", error=str(error))
        return None
