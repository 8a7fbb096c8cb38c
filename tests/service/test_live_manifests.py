import shutil
from contextlib import closing

import pytest
from prometheus_client import CollectorRegistry

from support.telemetry import FIXTURES
from tracescore.service.live_manifests import RETRY_POLLS, LiveManifests
from tracescore.store.ledger import Ledger

MANIFEST = "agent: {agent}\nmeasurements: [{{id: a, scorer: tool_loop, version: {version}, max_repeats: {repeats}}}]"


class ConfigMap:
    """Swaps a link to a hidden folder, as the kubelet does."""

    def __init__(self, folder):
        self.folder, self.updates = folder, 0
        folder.mkdir()
        (folder / "ops.yaml").symlink_to("..data/ops.yaml")
        self.update()

    def update(self, agent="ops", version=1, repeats=3):
        self.updates += 1
        (content := self.folder / f"..{self.updates}").mkdir()
        (content / "ops.yaml").write_text(MANIFEST.format(agent=agent, version=version, repeats=repeats))
        (self.folder / "..new").symlink_to(content.name)
        (self.folder / "..new").replace(self.folder / "..data")


@pytest.fixture
def watched(tmp_path, clock, stack):
    files, registry = ConfigMap(tmp_path / "manifests"), CollectorRegistry()
    ledger = stack.enter_context(closing(Ledger(tmp_path, clock)))
    live = LiveManifests(files.folder, ledger.digests, registry, lambda _: None)

    def update(polls=2, **values):
        files.update(**values)
        for _ in range(polls):
            live.poll()
        gauges = ("tracescore_manifests_rejected", "tracescore_measurements_changed_without_version")
        return next(iter(live.current)).agent, *map(registry.get_sample_value, gauges)

    return update


def test_a_change_is_loaded_once_it_has_looked_the_same_twice(watched):
    assert watched(agent="billing", polls=1) == ("ops", 0, 0)
    assert watched(agent="billing", polls=1) == ("billing", 0, 0)


def test_a_bad_edit_keeps_the_last_good_set_until_it_is_mended(watched):
    assert watched(agent="billing", version=0) == ("ops", 1, 0)
    assert watched() == ("ops", 0, 0)


def test_new_rules_under_an_old_version_are_reported(watched):
    assert watched(repeats=9) == ("ops", 0, 1)
    assert watched(repeats=9, version=2) == ("ops", 0, 0)


class Watcher:
    def __init__(self, manifest, ledger):
        self._registry = CollectorRegistry()
        self.live = LiveManifests(manifest, ledger.digests, self._registry, lambda _: None)

    def poll(self, times=2):
        """Whether the manifests are rejected, and how many measurements changed without a version."""
        for _ in range(times):
            self.live.poll()
        gauges = ("tracescore_manifests_rejected", "tracescore_measurements_changed_without_version")
        return tuple(map(self._registry.get_sample_value, gauges))


def test_only_if_counts_among_the_rules_but_an_upgrade_reports_nothing(tmp_path, clock, stack):
    release = shutil.copytree(FIXTURES / "releases/0.1.0", tmp_path / "release")
    manifest = release / "manifest.yaml"
    original = manifest.read_text()
    watcher = Watcher(manifest, stack.enter_context(closing(Ledger(release / "data", clock))))
    assert watcher.poll() == (0, 0)
    for edited in ("only_if: {convention: genai}", "sample: 1"):
        manifest.write_text(original.replace("only_if: {convention: fullsend}", edited))
        assert watcher.poll() == (0, 1)
    manifest.write_text(original)
    assert watcher.poll() == (0, 0)


def test_a_python_scorers_files_are_watched(tmp_path, clock, stack):
    (manifest := tmp_path / "m.yaml").write_text("agent: a\nmeasurements: [{id: a, scorer: 'mine:f', version: 1}]")
    (module := tmp_path / "mine.py").write_text("def f(run): ...")
    watcher = Watcher(manifest, stack.enter_context(closing(Ledger(tmp_path, clock))))
    module.write_text("from helper import f")
    assert watcher.poll() == (1, 0)
    (helper := tmp_path / "helper.py").write_text("def f(run): ...")
    assert watcher.poll(RETRY_POLLS) == (0, 1)
    helper.write_text("import os; os._exit(0)")
    assert watcher.poll() == (1, 1)
    module.write_text("def f(run): ...")
    assert watcher.poll() == (0, 0)
