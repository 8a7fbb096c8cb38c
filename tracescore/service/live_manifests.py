"""The manifests in force, reloaded when their files change."""

from collections.abc import Callable
from pathlib import Path

import structlog
from prometheus_client import CollectorRegistry, Counter, Gauge

from tracescore.common.errors import StorageError, UserError
from tracescore.scorers.manifests.manifest_set import Manifests, read_manifest_files
from tracescore.store.ledger.digests import Digests

POLL_SECONDS = 0.5

log = structlog.get_logger()


class LiveManifests:
    """Files are compared by content, which sees a ConfigMap's swap of links as well as any edit."""

    def __init__(
        self, path: Path | None, digests: Digests, registry: CollectorRegistry, on_load: Callable[[Manifests], None]
    ) -> None:
        self._path, self._digests, self._on_load = path, digests, on_load
        self._rejected = Gauge(
            "tracescore_manifests_rejected",
            "1 while the manifests on disk are invalid and the last good set is in use.",
            registry=registry,
        )
        self._reloads = Counter(
            "tracescore_manifest_reloads", "Changes to the manifests.", ["result"], registry=registry
        )
        self._unversioned = Gauge(
            "tracescore_measurements_changed_without_version",
            "Measurements whose rules differ from those first loaded under the same id and version.",
            registry=registry,
        )
        for result in ("loaded", "rejected"):
            self._reloads.labels(result)
        files = read_manifest_files(path)
        self._handled: dict[Path, bytes] | str = files
        self._last_seen: dict[Path, bytes] | str = files
        self.current = Manifests.parse(files)
        self._adopt(self.current)

    def poll(self) -> None:
        seen = self._read()
        # A file that is being written may be valid and yet half there, so it must look the same twice.
        steady, self._last_seen = seen == self._last_seen, seen
        if not steady or seen == self._handled:
            return
        try:
            if isinstance(seen, str):
                raise UserError(seen)
            self._adopt(Manifests.parse(seen))
            self._reloads.labels("loaded").inc()
        except StorageError:
            return
        except Exception as error:  # noqa: BLE001 - no edit may stop the service
            why = str(error) if isinstance(error, UserError) else f"unexpected {type(error).__name__}"
            log.error("manifests rejected; the last good set stays in use", error=why)
            self._rejected.set(1)
            self._reloads.labels("rejected").inc()
        self._handled = seen

    def _read(self) -> dict[Path, bytes] | str:
        try:
            return read_manifest_files(self._path)
        except UserError as error:
            return str(error)

    def _adopt(self, manifests: Manifests) -> None:
        digests = {
            (manifest.agent.casefold(), measurement.version): measurement.digest
            for manifest in manifests
            for measurement in manifest.measurements
            if measurement.scorer
        }
        changed = self._digests.changed(digests)
        self.current = manifests
        self._on_load(manifests)
        self._rejected.set(0)
        self._unversioned.set(len(changed))
        log.info("manifests loaded", agents=[manifest.agent for manifest in manifests])
        for agent, version in changed:
            log.warning("a measurement's rules changed without a new version", agent=agent, version=version)
        for warning in manifests.warnings():
            log.warning("check this manifest", problem=warning)
