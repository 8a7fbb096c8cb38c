"""Reading from the real Kafka."""

import signal
import subprocess

import pytest

from support.deploy_files import documented_metrics, served, write_anchors
from support.kafka import PASSWORD, USER
from support.processes import eventually
from support.telemetry import fullsend_trace


def secure(kafka, password=PASSWORD):
    sasl = {"mechanism": "PLAIN", "username": USER, "password": password}
    return {"brokers": [kafka.secure], "tls": {"ca_file": str(kafka.ca_file)}, "sasl": sasl}


def test_over_tls_and_sasl_bad_messages_are_passed_over_and_an_open_run_holds_its_offset(fleet, kafka):
    done, still_open = fullsend_trace(), fullsend_trace()
    kafka.produce(fleet.topic, [{"value": b"\xff not OTLP"}, {"value": b"", "headers": {"otelcol.signal": "metrics"}}])
    fleet.write(done.request(), still_open.request(still_open.spans[1:]))
    replica = fleet.replica(kafka=secure(kafka)).start()
    eventually(lambda: fleet.labels() == ["pass"] * 2 and fleet.uncommitted() == 1, 60)
    assert replica.metric("tracescore_kafka_bad_messages_total", reason="undecodable") == 1
    assert replica.metric("tracescore_kafka_bad_messages_total", reason="other_signal") == 1
    of_kafka = {name: shape for name, shape in documented_metrics().items() if name.startswith("tracescore_kafka_")}
    assert of_kafka == {name: shape for name, shape in served(replica).items() if name.startswith("tracescore_kafka_")}
    assert replica.terminate() == 0
    assert PASSWORD not in replica.log()

    fleet.write(still_open.request([still_open.root]))
    fleet.replica().start()
    eventually(lambda: fleet.labels() == ["pass"] * 4 and fleet.uncommitted() == 0, 60)


def test_while_kafka_is_out_of_reach_the_lag_grows_and_no_run_is_abandoned(fleet, kafka):
    replica, trace = fleet.replica("--abandon-after", "12s", kafka={"session_timeout": "60s"}).start(), fullsend_trace()
    fleet.wait_until_shared([replica])
    fleet.write(trace.request(trace.spans[1:]))
    eventually(lambda: replica.metric("tracescore_open_traces") == 1)
    kafka.process.send_signal(signal.SIGSTOP)
    try:
        eventually(lambda: replica.metric("tracescore_kafka_lag_seconds") > 15, 60)
    finally:
        kafka.process.send_signal(signal.SIGCONT)
    fleet.write(trace.request([trace.root]))
    assert eventually(fleet.labels, 60) == ["pass"] * 2
    eventually(lambda: replica.metric("tracescore_kafka_lag_seconds") < 5, 60)


def test_a_leader_that_wakes_after_losing_its_place_scores_nothing_half_seen_and_leads_no_more(fleet, tmp_path):
    config, trace = {"anchor_checks": [{"anchors": str(write_anchors(tmp_path))}]}, fullsend_trace()
    sleeper = fleet.replica("--abandon-after", "15s", config=config).start()
    heir = fleet.replica(config=config)
    fleet.wait_until_shared([sleeper])
    eventually(lambda: checks_anchors(sleeper))
    fleet.write(trace.request(trace.spans[1:]))
    eventually(lambda: sleeper.metric("tracescore_open_traces") == 1)

    sleeper.process.send_signal(signal.SIGSTOP)
    assert not checks_anchors(heir.start())
    fleet.wait_until_shared([heir])
    eventually(lambda: checks_anchors(heir), 90)
    sleeper.process.send_signal(signal.SIGCONT)
    eventually(lambda: "partitions given up" in sleeper.log() and not checks_anchors(sleeper), 60)
    assert fleet.labels() == []
    fleet.write(trace.request([trace.root]))
    assert eventually(fleet.labels, 60) == ["pass"] * 2


def checks_anchors(replica):
    return bool(replica.metric("tracescore_anchor_last_check_timestamp_seconds"))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [(lambda kafka: secure(kafka, "guess"), "uthentication"), (lambda _: {"topic": "absent"}, "topic 'absent'")],
)
def test_a_wrong_password_or_topic_stops_the_start(fleet, kafka, mistake, message):
    replica = fleet.replica(kafka=mistake(kafka))
    done = subprocess.run(replica.command, env=replica.env, capture_output=True, text=True, timeout=90)
    assert (done.returncode, "Traceback" in done.stderr, "guess" in done.stderr) == (2, False, False)
    assert message in done.stderr.splitlines()[-1]
