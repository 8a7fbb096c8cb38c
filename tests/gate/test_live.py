import pytest
from prometheus_client import CollectorRegistry

from support.gate import case_trace, chat_completion
from support.stand_in import Answer
from tracescore.common.errors import UserError
from tracescore.gate.live import AnchorChecks, AnchorCheckSettings
from tracescore.scorers.engine.pool import ScorerPool
from tracescore.scorers.manifests.manifest_set import Manifests


class Live:
    def __init__(self, gate, clock):
        self.gate, self.clock, self.registry = gate, clock, CollectorRegistry()
        gate.save()
        settings = AnchorCheckSettings(anchors=gate.path / "anchors.yaml", every="1h")
        self.checks = AnchorChecks(
            [settings], lambda: Manifests.load(gate.path / "current.yaml"), ScorerPool(clock), self.registry, clock
        )

    def after(self, seconds):
        self.gate.save()
        self.clock.sleep(seconds)
        while self.checks.step():
            pass
        return self.gauges()

    def gauges(self):
        samples = [sample for metric in self.registry.collect() for sample in metric.samples]
        assert all(sample.labels == {"agent": "Ops-Agent"} for sample in samples)
        return {sample.name.removeprefix("tracescore_anchor_"): sample.value for sample in samples}


def test_there_is_no_series_until_a_check_has_finished(gate, clock):
    live = Live(gate, clock)
    assert (live.checks.step(), live.checks.step(), live.gauges()) == (True, True, {})
    assert live.after(0) == {
        "agreement_ratio": 1,
        "critical_false_passes": 0,
        "undecided": 0,
        "last_check_timestamp_seconds": clock.time(),
    }


def test_a_change_to_the_live_manifest_shows_at_the_next_check(gate, clock):
    live = Live(gate, clock)
    first = live.after(0)
    gate.manifests["current"]["measurements"][0]["rules"] = [{"allow": "*"}]
    assert live.after(3599) == first
    later = live.after(1)
    assert (later["agreement_ratio"], later["critical_false_passes"]) == (0.5, 1)


def test_an_outage_is_not_disagreement(gate, clock, stand_in):
    gate.manifests["current"]["measurements"].clear()
    gate.judge(stand_in.url, "current")
    stand_in.answer = lambda request: chat_completion(1 if b"restart_service" in request.body else 5)
    live = Live(gate, clock)
    assert (live.after(0)["agreement_ratio"], len(stand_in.received)) == (1, 6)
    stand_in.answer = lambda _: Answer(503)
    gauges = live.after(3600)
    assert (gauges["undecided"], "agreement_ratio" in gauges) == (2, False)


def test_an_anchor_without_a_run_is_undecided(gate, clock):
    gate.outputs("anchors", case_trace("good"))
    assert Live(gate, clock).after(0)["undecided"] == 1


def test_a_bad_file_stops_the_start_and_later_only_lets_the_results_age(gate, clock):
    live = Live(gate, clock)
    first = live.after(0)
    gate.anchors["cases"].pop()
    assert live.after(3600) == first
    with pytest.raises(UserError, match="both verdicts"):
        Live(gate, clock)
