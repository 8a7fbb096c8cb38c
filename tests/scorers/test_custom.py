import sys

import pytest

from support.scoring import brief, run_calling
from tracescore.scorers.engine.scoring import guarded
from tracescore.scorers.manifests.measurement import InvalidMeasurement, Measurement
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
def raises(run): raise KeyError("secret")
def nan(run): return Verdict.passed(value=float("nan"))
def no_run(): ...
def reserved(run, version=1): ...
async def later(run): ...
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "checks.py").write_text(SOURCE)
    (tmp_path / "broken.py").write_text("import absent_library")
    (tmp_path / "quits.py").write_text("raise SystemExit(3)")
    return tmp_path


def load(folder, scorer, **options):
    return Measurement.parse({"id": "em-1", "scorer": scorer, "version": 1} | options, folder)


def verdict(measurement):
    return guarded(measurement, run_calling(), measurement.scorer.score)


@pytest.mark.parametrize(
    ("path", "options", "said"),
    [("checks:echo", {"rules": ["1"]}, "hello [1]"), ("checks:Echo", {"rules_given": 2}, "2")],
)
def test_options_reach_an_isolated_scorer(folder, path, options, said):
    measurement = Measurement.from_definition(load(folder, path, **options).definition)
    assert (verdict(measurement).explanation, measurement.scorer.lane) == (said, "isolated")


@pytest.mark.parametrize(("name", "expected"), [("raises", "error scorer_raised"), ("nan", "error bad_verdict")])
def test_a_faulty_scorer_gives_an_error(folder, name, expected):
    assert brief(verdict(load(folder, f"checks:{name}"))) == expected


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
    ],
)
def test_mistakes_are_found_at_load(folder, path, options, message):
    with pytest.raises(InvalidMeasurement, match=message):
        load(folder, path, **options)


def test_an_edit_is_read_again_and_changes_the_rules(folder):
    before = load(folder, "checks:echo", rules=[])
    (folder / "checks.py").write_text(SOURCE.replace("hello", "howdy"))
    after = load(folder, "checks:echo", rules=[])
    assert [verdict(each).explanation for each in (before, after)] == ["hello []", "howdy []"]
    assert before.digest != after.digest


def test_an_entry_point(folder, monkeypatch):
    (folder / "installed_checks.py").write_text(SOURCE)
    (metadata := folder / "plugin-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: plugin\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[tracescore.scorers]\necho = installed_checks:echo\n")
    monkeypatch.syspath_prepend(folder)
    assert "echo" in scorer_names()
    assert verdict(load(folder / "elsewhere", "echo", rules=[2])).explanation == "hello [2]"
