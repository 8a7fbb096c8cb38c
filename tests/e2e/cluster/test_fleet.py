"""Thousands of runs through the Collector and Kafka to three replicas, while things break."""

import json
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from support.commands import json_lines
from support.fleet import status_of
from support.judge import completion
from support.kafka import KafkaCollector
from support.postgres import PASSWORD, query
from support.processes import clean_environment, eventually, http
from support.service import TRACESCORE
from support.stand_in import Answer
from support.telemetry import Trace, fullsend_trace, genai_trace, log_request, otlp_json, trace_request
from tracescore.scorers.engine.pool import RETRYING_JOBS

RUNS, WAVES = 5040, 40
MANIFEST = """\
agent: "*"
judge: {{base_url: "{url}/v1", model: m}}
measurements:
  - {{id: a, scorer: trace_fitness, version: 1}}
  - {{id: b, scorer: run_health, version: 1}}
  - {{id: c, scorer: tool_loop, version: 1}}
  - {{id: d, scorer: groundedness, version: 1, sample: 0.03}}
  - {{id: e, scorer: declarative, version: 1, checks: [{{name: answered, expr: "run.output == 'From a log.'"}}]}}
"""
COLUMNS = ("trace_id", "span_id", "name", "version", "agent", "label", "value", "explanation", "reason")


def trace_with_its_answer_in_a_log():
    trace = Trace()
    trace.root = trace.agent()
    trace.log(trace.chat(trace.root), "gen_ai.choice", {"index": 0, "message": {"content": "From a log."}})
    return trace


def a_run(number):
    match number % 4:
        case 0:
            return fullsend_trace(tools=1 + number % 3, unmatched=number % 3 == 0)
        case 1:
            return genai_trace(tools=["poll"] * (number % 7))
        case 2:
            return trace_with_its_answer_in_a_log()
    return fullsend_trace(iterations=2)


def waves():
    """For each wave its requests. A run's children come over up to 13 waves, then its root, and some come twice."""
    spans, logs = [[] for _ in range(WAVES)], [[] for _ in range(WAVES)]
    for number in range(RUNS):
        trace, last = a_run(number), number // 4 % WAVES
        first = max(last - number % 13, 0)
        logs[first] += trace.logs
        children = trace.spans[:0:-1]
        for place, span in enumerate(children):
            spans[first + (last - first) * place // len(children)].append(span)
        spans[last].append(trace.root)
        if number % 50 == 0:
            spans[min(last + 9, WAVES - 1)] += trace.spans
    return [{"logs": log_request(wave[0]), "traces": trace_request(wave[1])} for wave in zip(logs, spans, strict=True)]


def send(collector, some_waves):
    for wave in some_waves:
        for signal, request in wave.items():
            headers = {"Content-Type": "application/x-protobuf"}
            url = f"http://{collector.http}/v1/{signal}"
            http.post(url, request.SerializeToString(), headers=headers, timeout=60).raise_for_status()
        time.sleep(0.5)


def scored_offline(folder, all_waves, manifest_path):
    path = folder / "sent.jsonl"
    path.write_text("".join(json.dumps(otlp_json(request)) + "\n" for wave in all_waves for request in wave.values()))
    command = [TRACESCORE, "score", path, "--manifests", manifest_path, "--json"]
    rows = json_lines(subprocess.run(command, env=clean_environment(), capture_output=True, text=True).stdout)
    return Counter(tuple(row.get(column) for column in COLUMNS) for row in rows)


def test_every_run_is_scored_once_while_a_replica_dies_one_joins_and_postgres_restarts(
    tmp_path, fleet, kafka, postgres, stand_in, stack
):
    stand_in.answer = lambda request: Answer() if request.path == "/v1/traces" else completion(4)
    options = {"manifest": MANIFEST.format(url=stand_in.url), "env": {"OTEL_EXPORTER_OTLP_ENDPOINT": stand_in.url}}
    first, second, third, joiner = (fleet.replica(**options) for _ in range(4))
    all_waves = waves()
    expected = scored_offline(tmp_path, all_waves, first.manifest_path)
    assert len({row[:2] for row in expected}) == RUNS
    assert sum(row[2] == "declarative" and row[5] == "pass" for row in expected) == RUNS / 4
    judged = len(stand_in.received)
    assert judged > 20

    collector = stack.enter_context(KafkaCollector(tmp_path, kafka, fleet.topic))
    with ThreadPoolExecutor() as pool:  # Together, on an empty database.
        list(pool.map(lambda replica: replica.start(), [first, second, third]))
    fleet.wait_until_shared([first, second, third])

    send(collector, all_waves[:12])
    eventually(lambda: all(each.metric("tracescore_scores_total") for each in (first, second, third)), 90)
    [(leader,)] = query(fleet.url, "SELECT name FROM replicas ORDER BY id LIMIT 1")
    eventually(lambda: len(stand_in.received) > judged and any(map(is_the_judge, (first, second, third))), 90)
    [victim] = filter(is_the_judge, (first, second, third))
    send(collector, all_waves[12:15])
    assert victim.metric("tracescore_open_traces") > 100
    victim.kill()
    send(collector, all_waves[15:22])
    joiner.start()
    send(collector, all_waves[22:28])
    postgres.crash()
    send(collector, all_waves[28:34])
    postgres.start()
    send(collector, all_waves[34:])

    live = [replica for replica in fleet.replicas if replica is not victim]
    fleet.wait_until_shared(live)
    eventually(lambda: fleet.uncommitted() == 0, 150, "every message to be done with")
    eventually(lambda: not fleet.count("jobs") and not fleet.count("outbox"), 120, "the judge and the deliveries")

    assert Counter(query(fleet.url, f"SELECT {', '.join(COLUMNS)} FROM scores")) == expected
    assert query(fleet.url, "SELECT sum(passed + failed + skipped + errors) FROM score_counts") == [(len(expected),)]
    assert len({span.span_id for span in stand_in.accepted_spans()}) == len(expected)
    written = {tuple(row.get(column) for column in COLUMNS) for each in fleet.replicas for row in each.rows()}
    assert written == set(expected)
    # Only calls that were not yet recorded when their replica was killed may be made again.
    assert sum(request.path != "/v1/traces" for request in stand_in.received) - judged <= judged + 4 + RETRYING_JOBS

    assert sum(replica.metric("tracescore_storage_errors_total") for replica in live) > 0
    assert sum(replica.metric("tracescore_records_late_total") for replica in live) > 0
    assert joiner.metric("tracescore_records_accepted_total") > 0
    eventually(lambda: query(fleet.url, f"SELECT alive FROM replicas WHERE name = '{leader}'") == [(0,)], 60)
    eventually(lambda: [each["partitions"] for each in status_of(joiner)["replicas"]] == [2, 2, 2])
    assert "Kafka lag" in http.get(f"http://{joiner.admin}/status", timeout=30).text
    assert not any(PASSWORD in replica.log() for replica in fleet.replicas)


def is_the_judge(replica):
    return bool(replica.metric("tracescore_judge_calls_total"))
