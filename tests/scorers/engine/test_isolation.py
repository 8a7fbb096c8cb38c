"""A scorer that raises, hangs, crashes or returns nonsense costs only its own score."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support.commands import json_lines, tracescore
from support.processes import eventually
from support.scoring import brief, run_calling
from support.telemetry import genai_trace, write_traces
from tracescore.scorers.custom.loader import CustomLoader
from tracescore.scorers.engine.pool import ScorerPool
from tracescore.scorers.manifests.measurement import Measurement

SCORERS = """
import os, re, sys
from tracescore import Verdict

def fine(run):
    print("noise that must not reach the results")
    return Verdict.passed(run.output)

def raises(run):
    raise KeyError("secret content")

def exits(run):
    sys.exit(3)

def crashes(run):
    os.kill(os.getpid(), 9)

def backtracks(run):
    re.match(r"(a+)+$", "a" * 100 + "b")

def not_a_number(run):
    return Verdict.passed(value=float("nan"))
"""
REASONS = {
    "raises": "scorer_raised",
    "exits": "scorer_crashed",
    "crashes": "scorer_crashed",
    "backtracks": "scorer_timeout",
    "not_a_number": "bad_verdict",
    "fine": None,
}


@pytest.fixture
def manifest(tmp_path):
    (tmp_path / "unruly.py").write_text(SCORERS)
    entries = (f"{{id: {name}, name: {name}, scorer: 'unruly:{name}', version: 1, time_limit: 1s}}" for name in REASONS)
    return f'agent: "*"\nmeasurements: [{", ".join(entries)}]'


def test_in_a_file(tmp_path, manifest):
    (tmp_path / "manifest.yaml").write_text(manifest)
    runs = write_traces(tmp_path / "runs.jsonl", [genai_trace("All well.")])
    result = tracescore("score", runs, "--manifests", tmp_path / "manifest.yaml", "--json")
    rows = json_lines(result.stdout)
    assert {row["name"]: row.get("reason") for row in rows} == REASONS
    assert [row["label"] for row in rows] == ["error"] * 5 + ["pass"]
    assert rows[-1]["explanation"] == "All well."
    assert "secret content" not in result.output


def test_in_the_service_a_run_that_crashes_its_scorer_is_not_tried_again_after_a_restart(serve, manifest):
    service = serve(manifest=manifest)
    service.send(genai_trace().request())
    assert {row["name"]: row.get("reason") for row in service.wait_for_rows(6, 60)} == REASONS
    service.kill()
    service.start()
    assert not service.metric("tracescore_job_backlog")
    assert (service.terminate(), len(service.rows())) == (0, 6)


ODDITIES = """
import asyncio, os, signal, sys, time, types
from tracescore import Label, Scorer, Verdict

def hook(action):
    class Hooked(Scorer):
        def skip_early(self, run): return action()
        def score(self, run): return Verdict.passed()
    return Hooked

skips = hook(lambda: Verdict.skipped("no", reason="early"))
skips_without_words = hook(lambda: Verdict.skipped(None))
skips_with_junk = hook(lambda: 0)
skip_raises = hook(lambda: 1 / 0)
skip_exits = hook(sys.exit)
skip_dies = hook(lambda: os._exit(0))
skip_hangs = hook(lambda: time.sleep(50))

class Text(str):
    def isascii(self): raise KeyError

class Sly(Verdict):
    label = property(lambda self: 1 / 0, lambda self, value: None)

def odd_text(run): return Verdict.passed(Text("a"))
def odd_verdict(run): return Sly.passed()
def odd_mapping(run): return Verdict(Label.FAIL, "\\0\\ud800", details=types.MappingProxyType({"a": 1}))
def cancelled(run): raise asyncio.CancelledError
def ignores_the_alarm(run): signal.alarm(0); time.sleep(50)

def forks(run):
    if child := os.fork():
        os.waitpid(child, 0)
        return Verdict.failed("the parent")
    return Verdict.passed("the child")

def forks_and_dies(run):
    os._exit(1) if os.fork() else time.sleep(50)

def spoils_the_process(run):
    fine.action = lambda: os._exit(1)
    return Verdict.passed()

def fine(run):
    getattr(fine, "action", int)()
    return Verdict.skipped("fine", reason="fine")

def meets(run, folder: str, others: int):
    open(f"{folder}/{os.getpid()}", "w").close()
    while len(os.listdir(folder)) <= others:
        time.sleep(0.01)
    return Verdict.passed()
"""


@pytest.fixture(scope="module")
def oddities(tmp_path_factory):
    """Scores a run with one of them. The workers are shared, as in the service."""
    folder = tmp_path_factory.mktemp("oddities")
    (folder / "oddities.py").write_text(ODDITIES)
    with closing(CustomLoader()) as loader, closing(ScorerPool(time)) as pool:

        def measurement(name, **keys):
            entry = {"id": name, "version": 1, "scorer": f"oddities:{name}"} | keys
            return Measurement.parse(entry, folder, loader=loader)

        yield measurement, lambda each: brief(pool.score(each, run_calling()))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("skips", "skip early"),
        ("skips_without_words", "error bad_verdict"),
        ("skips_with_junk", "error bad_verdict"),
        ("skip_raises", "error scorer_raised"),
        ("skip_exits", "error scorer_crashed"),
        ("skip_dies", "error scorer_crashed"),
        ("skip_hangs", "error scorer_timeout"),
        ("odd_text", "error scorer_raised"),
        ("odd_verdict", "error scorer_raised"),
        ("odd_mapping", "fail"),
        ("cancelled", "error scorer_raised"),
        ("ignores_the_alarm", "error scorer_timeout"),
        ("forks", "fail"),
        ("forks_and_dies", "error scorer_crashed"),
        ("spoils_the_process", "pass"),
    ],
)
def test_the_next_score_is_unharmed(oddities, name, expected):
    measurement, score = oddities
    assert score(measurement(name, time_limit="200ms" if "timeout" in expected else "20s")) == expected
    assert score(measurement("fine")) == "skip fine"


def test_a_scorer_gets_three_workers_and_another_does_not_wait_for_them(oddities, tmp_path):
    measurement, score = oddities
    slow = measurement("meets", folder=str(tmp_path), others=3, time_limit="60s")
    with ThreadPoolExecutor(5) as threads:
        results = threads.map(score, [slow] * 5)
        eventually(lambda: len(list(tmp_path.iterdir())) == 3, 50, "three workers")
        assert score(measurement("fine")) == "skip fine"
        assert len(list(tmp_path.iterdir())) == 3
        (tmp_path / "go").touch()
        assert list(results) == ["pass"] * 5
