import hashlib
import time
from contextlib import closing

import pytest

from support.scoring import brief, run_calling
from tracescore.scorers.configuring import InvalidMeasurement
from tracescore.scorers.custom import loader
from tracescore.scorers.engine.pool import ScorerPool
from tracescore.scorers.manifests.measurement import Measurement
from tracescore.scorers.registry import scorer_names

SOURCE = """
from __future__ import annotations
from tracescore import Run, Scorer, Verdict

def echo(run: Run, *, rules: list[int], word="hello") -> Verdict:
    return Verdict.passed(f"{word} {rules}")

class Echo(Scorer):
    rules_given: int = 0
    def score(self, run):
        return Verdict.passed(str(self.rules_given))

class Unfinished(Scorer): ...

class Picky(Echo):
    def model_post_init(self, _): raise KeyError("oops")

class NoRules(Echo):
    def rules(self): return {"junk": object()}

class OddNames(Echo):
    lane: str = "inline"
    kind: str = "judge"
    judge: str = "me"
    def score(self, run):
        return Verdict.passed(f"{self.lane} {self.kind} {self.judge}")

def tagged(run, tags: set[str]): ...
def no_run(): ...
def reserved(run, version=1): ...
async def later(run): ...
"""
GREETS = """
from tracescore import Verdict
from words import WORD

def greet(run):
    return Verdict.passed(f"{WORD} old")
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "checks.py").write_text(SOURCE)
    (tmp_path / "broken.py").write_text("import absent_library")
    (tmp_path / "quits.py").write_text("raise SystemExit(3)")
    (tmp_path / "dies.py").write_text("import os; os._exit(3)")
    return tmp_path


def load(folder, scorer, **options):
    return Measurement.parse({"id": "em-1", "scorer": scorer, "version": 1} | options, folder)


@pytest.fixture
def verdict(stack):
    pool = stack.enter_context(closing(ScorerPool(time)))
    return lambda measurement: pool.score(measurement, run_calling())


@pytest.mark.parametrize(
    ("path", "options", "said"),
    [
        ("checks:echo", {"rules": ["1"]}, "hello [1]"),
        ("checks:Echo", {"rules_given": 2}, "2"),
        ("checks:OddNames", {"judge": "you"}, "inline judge you"),
    ],
)
def test_options_reach_an_isolated_scorer(folder, verdict, path, options, said):
    measurement = Measurement.from_definition(load(folder, path, **options).definition)
    assert (verdict(measurement).explanation, measurement.scorer.lane) == (said, "isolated")


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("checks:echo", {"rules": [], "wrod": "a"}, "did you mean 'word'"),
        ("checks:echo", {}, "'rules' is required"),
        ("checks:Echo", {"rules_given": "many"}, "valid integer"),
        ("checks:ecko", {}, "did you mean 'echo'"),
        ("checks:Unfinished", {}, "with a score method"),
        ("checks:no_run", {}, "must take a run"),
        ("checks:reserved", {}, "rename it"),
        ("checks:later", {}, "is async"),
        ("checks.py:echo", {}, "expected module:name"),
        ("nowhere:echo", {}, "neither beside the manifest nor installed"),
        ("broken:echo", {}, "No module named 'absent_library'"),
        ("quits:echo", {}, "SystemExit"),
        ("dies:echo", {}, "ended with status 3"),
        ("checks:Picky", {}, "KeyError"),
    ],
)
def test_mistakes_are_found_at_load(folder, path, options, message):
    with pytest.raises(InvalidMeasurement, match=message):
        load(folder, path, **options)


def test_an_import_that_hangs_is_given_up(folder, monkeypatch):
    monkeypatch.setattr(loader, "LOAD_SECONDS", 0.5)
    (folder / "hangs.py").write_text("import time; time.sleep(50)")
    with pytest.raises(InvalidMeasurement, match="took more than"):
        load(folder, "hangs:echo")


def test_the_options_stand_in_for_rules_that_cannot_be_had(folder):
    assert load(folder, "checks:NoRules", rules_given=2).scorer.rules()["options"] == {"rules_given": 2}


def test_the_digest_is_the_same_at_every_load(folder):
    assert len({load(folder, "checks:tagged", tags=list("abcdefgh")).digest for _ in range(2)}) == 1


def test_the_rules_are_those_that_0_1_0_recorded(folder):
    source = hashlib.sha256(SOURCE.encode()).hexdigest()
    assert load(folder, "checks:echo", rules=[1]).scorer.rules() == {"options": {"rules": [1]}, "source": source}


@pytest.mark.parametrize("edited", ["words.py", "greets.py"])
def test_each_measurement_runs_the_code_that_it_was_loaded_with(folder, verdict, edited):
    (folder / "words.py").write_text("WORD = 'old'")
    (folder / "greets.py").write_text(GREETS)
    before = load(folder, "greets:greet")
    (folder / edited).write_text((folder / edited).read_text().replace("old", "new"))
    after = load(folder, "greets:greet")
    (folder / edited).unlink()
    said = [verdict(each).explanation for each in (before, after, before)]
    assert said == ["old old", "new old" if edited == "words.py" else "old new", "old old"]
    assert before.digest != after.digest


@pytest.mark.parametrize(
    "source",
    [
        "from pathlib import Path\nWORD = Path(__file__).with_name('words.py').read_text()[8:-1]\ndef greet(run):\n",
        "def greet(run):\n    from words import WORD\n",
    ],
    ids=["read as data", "imported late"],
)
def test_no_worker_outlives_a_reload_since_it_may_hold_files_that_no_digest_covers(folder, verdict, source):
    (folder / "greets.py").write_text(f"from tracescore import Verdict\n{source}    return Verdict.passed(WORD)")
    for version, word in enumerate(["old", "new"], 1):
        (folder / "words.py").write_text(f"WORD = '{word}'")
        assert verdict(load(folder, "greets:greet", version=version)).explanation == word


def test_a_job_from_before_a_restart_says_if_the_code_has_changed(folder, verdict):
    queued = load(folder, "checks:echo", rules=[])
    (folder / "checks.py").write_text(SOURCE.replace("hello", "howdy"))
    changed = verdict(Measurement.from_definition(queued.definition))
    assert changed.explanation == "[The scorer's code changed while this run waited.] howdy []"
    assert changed.details == {"code_changed": True}
    assert verdict(queued).explanation == "hello []"


def test_a_worker_does_not_remember_a_failed_import(folder, verdict):
    job = Measurement.from_definition(load(folder, "checks:echo", rules=[]).definition)
    (folder / "checks.py").write_text("def broken(")
    assert brief(verdict(job)) == "error scorer_missing"
    (folder / "checks.py").write_text(SOURCE)
    assert verdict(job).explanation == "hello []"


def test_an_entry_point(folder, verdict, monkeypatch):
    (folder / "installed_checks.py").write_text(SOURCE)
    (metadata := folder / "plugin-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: plugin\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[tracescore.scorers]\necho = installed_checks:echo\n")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    assert "echo" in scorer_names()
    assert verdict(load(folder / "elsewhere", "echo", rules=[2])).explanation == "hello [2]"
