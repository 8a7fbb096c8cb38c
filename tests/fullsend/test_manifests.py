import base64
import hashlib
import os
import threading

import pytest

from support.stand_in import Answer
from tracescore.fullsend.github import NotFetched, fetch

COMMIT, TAG_OBJECT, TOKEN = "c" * 40, "a" * 40, "ghs_secret123"
REPOSITORY = "/repos/fullsend-ai/agents"
TAG, CONTENT = f"{REPOSITORY}/git/ref/tags/v0", f"{REPOSITORY}/contents/eval/measurements/triage.yaml?ref={COMMIT}"
STOCK = "agent: triage\nmeasurements:\n  - {id: em-001, scorer: trace_fitness, version: 1}\n"


def points_to(kind, sha):
    return Answer(200, {"object": {"type": kind, "sha": sha}})


def publish(github, manifest=STOCK, routes=None):
    routes = {TAG: points_to("commit", COMMIT), CONTENT: Answer(200, manifest.encode())} | (routes or {})
    github.answer = lambda request: routes.get(request.path, Answer(404))


def test_the_stock_manifest_is_read_at_the_tags_commit(job, github):
    publish(github)
    logs = job.run("--agent", "Triage").stderr
    assert [request.path for request in github.received] == [TAG, CONTENT]
    assert github.received[1].headers["accept"] == "application/vnd.github.raw+json"
    assert "authorization" not in github.received[0].headers
    assert COMMIT in logs
    assert hashlib.sha256(STOCK.encode()).hexdigest() in logs
    assert [row["label"] for row in job.rows()] == ["pass"]


def test_an_annotated_tag_is_followed_to_its_commit(job, github):
    tag_object = f"{REPOSITORY}/git/tags/{TAG_OBJECT}"
    publish(github, routes={TAG: points_to("tag", TAG_OBJECT), tag_object: points_to("commit", COMMIT)})
    job.run("--agent", "triage")
    assert len(job.rows()) == 1


@pytest.mark.parametrize("env", [{"GH_TOKEN": TOKEN, "GITHUB_TOKEN": "x"}, {"GH_TOKEN": "", "GITHUB_TOKEN": TOKEN}])
def test_the_token_goes_to_github_alone(job, github, stand_in, env):
    publish(github)
    result = job.run("--agent", "triage", TRACESCORE_LOG_LEVEL="debug", OTEL_EXPORTER_OTLP_ENDPOINT=stand_in.url, **env)
    assert {request.headers["authorization"] for request in github.received} == {f"Bearer {TOKEN}"}
    assert stand_in.received
    assert TOKEN not in result.output + repr(stand_in.received)


def test_a_redirect_is_not_followed(job, github, stand_in):
    publish(github, routes={CONTENT: Answer(302, headers={"Location": stand_in.url})})
    assert "HTTP 302" in job.run("--agent", "triage", GH_TOKEN=TOKEN).stderr
    assert not stand_in.received


def test_a_mangled_token_is_not_quoted(job):
    logs = job.run("--agent", "triage", GH_TOKEN=f"{TOKEN}\nmore").stderr
    assert "one line of ASCII" in logs
    assert TOKEN not in logs


@pytest.mark.parametrize(
    ("route", "answer", "cause"),
    [
        (TAG, Answer(403, {"message": f"API rate limit exceeded for {TOKEN}"}), "rate-limited"),
        (CONTENT, Answer(429), "rate-limited"),
        (CONTENT, Answer(404), "does not exist"),
        (TAG, Answer(503), "HTTP 503"),
        (TAG, Answer(200, b"<html>"), "does not lead to a commit"),
        (TAG, points_to("commit", "main"), "does not lead to a commit"),
        (CONTENT, Answer(200, b"#" * (2**20 + 1)), "1 MiB"),
        (CONTENT, Answer(200, b"measurements: []"), "'agent' is required"),
    ],
)
def test_a_failed_fetch_names_its_cause_and_is_no_error(job, github, route, answer, cause):
    publish(github, routes={route: answer})
    logs = job.run("--agent", "triage", GH_TOKEN=TOKEN).stderr
    assert cause in logs
    assert TOKEN not in logs
    assert job.wrote_nothing()


def test_a_silent_github_is_given_up_on(github, stack):
    released = threading.Event()
    stack.callback(released.set)
    github.answer = lambda _: released.wait() and Answer(404)
    with pytest.raises(NotFetched, match="no whole answer"):
        fetch("triage.yaml", os.environ, seconds=0.05)


def test_a_local_manifest_outranks_the_stock_one(job, github, tmp_path):
    publish(github)
    (tmp_path / "eval/measurements").mkdir(parents=True)
    (tmp_path / "eval/measurements/triage.yaml").write_text(STOCK.replace("em-001", "own"))
    job.run("--agent", "TRIAGE", "--fullsend-dir", tmp_path)
    assert [row["version"] for row in job.rows()] == ["own@1"]
    assert not github.received


def test_an_agent_without_a_local_manifest_gets_the_stock_one_unless_offline(job, github, tmp_path):
    publish(github)
    job.run("--agent", "triage", "--fullsend-dir", tmp_path, "--offline")
    assert not github.received
    job.run("--agent", "triage", "--fullsend-dir", tmp_path)
    assert len(job.rows()) == 1


@pytest.mark.parametrize(
    ("scorer", "rows"),
    [
        ("'planted:check'", [("trace_fitness", "pass", None), ("planted:check", "skip", "untrusted_manifest")]),
        (f"!!binary {base64.b64encode(b'planted:check').decode()}", []),
    ],
)
def test_a_fetched_manifest_imports_no_code(job, github, tmp_path, monkeypatch, scorer, rows):
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'imported')!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    publish(github, STOCK + f"  - {{id: em-9, version: 1, scorer: {scorer}}}")
    job.run("--agent", "triage")
    assert not (tmp_path / "imported").exists()
    written = job.rows() if any(tmp_path.rglob("eval-measurements.jsonl")) else []
    assert [(row["name"], row["label"], row.get("reason")) for row in written] == rows


def test_a_fetched_manifest_calls_no_judge_and_may_name_an_unknown_scorer(job, github, stand_in):
    more = (
        "  - {id: em-8, version: 1, scorer: llm_judge, rubric: Be kind}\n"
        "  - {id: em-9, version: 1, scorer: from_the_future}\n"
        f"judge: {{base_url: '{stand_in.url}', model: m, api_key_env: GH_TOKEN}}"
    )
    publish(github, STOCK + more)
    job.run("--agent", "triage", GH_TOKEN=TOKEN)
    assert [row.get("reason") for row in job.rows()] == [None, "untrusted_manifest", "unknown_scorer"]
    assert not stand_in.received


def test_an_address_that_is_no_url_is_no_error(job):
    assert "GITHUB_API_URL" in job.run("--agent", "triage", GITHUB_API_URL="no-scheme").stderr
