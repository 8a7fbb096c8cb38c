"""Every shipped Collector config takes what tracescore takes, and sends no more than the next system takes."""

import re

import pytest
import yaml

from support.systems import REPOSITORY
from tracescore.receiver.otlp.signals import MAX_REQUEST_BYTES

MIB = 2**20
CONFIGS = [
    REPOSITORY / "collector-config.yaml",
    *sorted(REPOSITORY.glob("deploy/collector-*.yaml")),
    *sorted(REPOSITORY.glob("examples/collector/*.yaml")),
]
OLDEST_VERSION = 163
"""Before v0.163, a span over `max_size` took the spans behind it along."""


def components(section):
    """With each variable at its default."""
    texts = (re.sub(r"\$\{env:\w+:-([^}]*)}", r"\1", path.read_text()) for path in CONFIGS)
    return {name: config for text in texts for name, config in yaml.safe_load(text).get(section, {}).items()}


@pytest.mark.parametrize("name", components("receivers"))
def test_a_receiver_takes_what_tracescore_takes(name):
    protocols = components("receivers")[name]["protocols"]
    assert protocols["grpc"]["max_recv_msg_size_mib"] * MIB == MAX_REQUEST_BYTES
    assert protocols["http"]["max_request_body_size"] == MAX_REQUEST_BYTES


@pytest.mark.parametrize("name", components("exporters"))
def test_an_exporter_splits_by_bytes(name):
    exporter = components("exporters")[name]
    batch = exporter["sending_queue"]["batch"]
    assert (batch["sizer"], batch["min_size"]) == ("bytes", 0)
    if name == "otlp_grpc/tracescore":
        assert batch["max_size"] == MAX_REQUEST_BYTES
    elif name.startswith("kafka/"):
        limit = exporter["producer"]["max_message_bytes"]
        assert 0 < batch["max_size"] <= limit - 1024
        assert f"max.message.bytes={limit} " in (REPOSITORY / "docs/cluster.md").read_text()
    else:
        assert 0 < batch["max_size"] <= {"otlp_grpc": 4 * MIB, "otlp_http": 20 * MIB}[name.partition("/")[0]]


@pytest.mark.parametrize("path", [*CONFIGS, REPOSITORY / "docs/collector.md"], ids=lambda path: path.name)
def test_the_version_that_is_needed_is_stated(path):
    assert f"v0.{OLDEST_VERSION} or later" in path.read_text()


@pytest.mark.parametrize("path", ["deploy/sidecar/pod.yaml", "deploy/compose/compose.yaml"])
def test_a_deployment_runs_the_shipped_config_on_a_collector_that_is_new_enough(path):
    text = (REPOSITORY / path).read_text()
    [version] = re.findall(r"opentelemetry-collector-contrib:0\.(\d+)", text)
    assert int(version) >= OLDEST_VERSION
    assert "--config=/etc/collector/collector-config.yaml" in text
    assert not re.search(r"yaml:receivers|max_size", text)
