"""Asking for a fleet."""

import subprocess
import sys

import pytest
from prometheus_client import CollectorRegistry

from support.commands import tracescore
from support.telemetry import fullsend_trace
from tracescore.receiver.kafka.messages import MessageDecoder
from tracescore.receiver.kafka.settings import KafkaSettings

DATABASE = "database_url: postgresql://u:p@127.0.0.1:1/d\n"
KAFKA = "kafka: {brokers: ['127.0.0.1:1']}\n"


@pytest.fixture
def check(tmp_path):
    def check(config):
        (tmp_path / "config.yaml").write_text(config)
        return tracescore("check", "--config", tmp_path / "config.yaml")

    return check


def test_kafka_needs_a_shared_ledger(check):
    assert "kafka needs database_url" in check(KAFKA).stderr
    assert "topic tracescore" in check(KAFKA + DATABASE).stdout


@pytest.mark.parametrize("module", ["psycopg", "confluent_kafka"])
def test_without_the_extra_the_message_says_what_to_install(check, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    result = check(KAFKA + DATABASE)
    assert (result.exit_code, "pip install '.[cluster]'" in result.stderr) == (2, True)


def test_the_default_mode_imports_nothing_of_the_extra():
    code = "import sys, tracescore.cli.commands.serve; print({'psycopg', 'confluent_kafka'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("url", ["postgresql://u:hunter@2@db/d", "postgresql://u:hunter/2@db/d", "hunter2"])
def test_a_malformed_database_url_is_not_quoted(url):
    result = tracescore("deliveries", "list", env={"TRACESCORE_DATABASE_URL": url})
    assert (result.exit_code, "URL-encoded" in result.stderr, "hunter" in result.stderr) == (2, True, False)


@pytest.mark.parametrize("tls", [None, True, {}])
def test_a_tls_key_with_no_files_still_means_tls(tls):
    assert KafkaSettings(brokers=["kafka:9093"], tls=tls).connection()["security.protocol"] == "SSL"


def test_spans_without_a_key_are_taken_and_counted():
    registry, trace = CollectorRegistry(), fullsend_trace()
    assert MessageDecoder(registry).read(None, trace.request().SerializeToString(), None, ()).accepted == len(
        trace.spans
    )
    assert registry.get_sample_value("tracescore_kafka_bad_messages_total", {"reason": "unkeyed"}) == 1
