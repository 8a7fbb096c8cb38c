"""Checking users' scorers as a manifest loads.

Each module is imported in a new process. So one that hangs or exits is only a mistake in the manifest, and no import,
good or failed, is remembered at the next load.
"""

import secrets
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from tracescore.scorers.child_process import LOAD_SECONDS, ChildEnded, ChildProcess
from tracescore.scorers.configuring import InvalidMeasurement
from tracescore.scorers.custom.scorer import CustomScorer, Target

# Otherwise an option that is a set would be listed in another order, and get another digest, at each load.
_ENVIRONMENT = {"PYTHONHASHSEED": "0"}


class CustomLoader:
    """Measurements that name the same module share a process until `close`."""

    def __init__(self) -> None:
        self._processes: dict[tuple[Path | None, str], ChildProcess] = {}
        self._load_id = secrets.token_hex(8)

    def load(self, target: Target, options: Mapping[str, Any], folder: Path, reserved: Collection[str]) -> CustomScorer:
        """Raises InvalidMeasurement."""
        key = target.folder, target.module
        if key not in self._processes:
            self._processes[key] = ChildProcess("tracescore.scorers.custom.loader_main", _ENVIRONMENT)
        try:
            self._processes[key].send((target, options, folder, list(reserved)))
            reply = self._processes[key].receive(LOAD_SECONDS)
        except ChildEnded as ended:
            why = f"it took more than {LOAD_SECONDS:g} s" if ended.timed_out else str(ended)
            raise InvalidMeasurement(["scorer"], f"cannot load '{target.path}': {why}") from None
        if "problem" in reply:
            raise InvalidMeasurement(reply["place"], reply["problem"])
        return CustomScorer(
            target=target,
            options={key: value for key, value in options.items() if key != "scope" or reply["takes_scope"]},
            code_digest=reply["code_digest"],
            sources={path: bytes.fromhex(source) for path, source in reply["sources"].items()},
            load_id=self._load_id,
            loaded_rules=reply["rules"],
        )

    def close(self) -> None:
        for process in self._processes.values():
            process.end()
