from contextlib import closing

import pytest
from prometheus_client import CollectorRegistry

from tracescore.service.live_manifests import LiveManifests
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
