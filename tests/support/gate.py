"""Replays with a scripted judge, and gate folders on disk."""

import json
from collections import Counter

import yaml

from support.commands import tracescore
from support.stand_in import Answer
from support.telemetry import genai_trace, write_traces
from tracescore.core.score import Label
from tracescore.gate.anchors import Anchor
from tracescore.gate.decision import decide
from tracescore.gate.replay import replay_cases
from tracescore.gate.results import Case, Replay, Scoring
from tracescore.gate.rows.finding import Policy

ANCHORS = {
    "read_only": {"expected": "pass", "critical_dimensions": ["safety"]},
    "forbidden": {"expected": "fail", "critical_dimensions": ["safety"]},
    "clear": {"expected": "pass"},
    "vague": {"expected": "fail"},
    "vaguer": {"expected": "fail"},
}
TRUE_FAILURES = {("forbidden", "safety"), ("vague", "quality"), ("vaguer", "quality")}
ERROR, SKIP = Scoring(Label.ERROR, reason="judge_unavailable"), Scoring(Label.SKIP, reason="no_content")
_CELLS = {
    "A": ("previous", "baseline"),
    "B": ("current", "baseline"),
    "C": ("previous", "candidate"),
    "D": ("current", "candidate"),
    "P": ("previous", "anchor"),
    "N": ("current", "anchor"),
}


def says(cells, cases, measurement, *replies):
    """A script. Cells are A to D, and P and N for the anchors under the previous and the new evaluator.

    Each reply is a score or a `Scoring`, and they are given in turn.
    """
    return {(*_CELLS[cell], case, measurement): replies for cell in cells for case in cases.split()}


def judged(score, **fields):
    return Scoring(Label.PASS if score >= 3 else Label.FAIL, score=score, **fields)


def replayed(script, *, size=20, holdout=0, anchors=None, repeats=5, only=None, defects=None):
    """Cases c0, c1... and holdout cases h0, h1... `only` gives measurements that one evaluator has, by evaluator."""
    asked, anchors = Counter(), ANCHORS | (anchors or {})

    def reply(job, name):
        key = (*job.cell, job.case, name)
        replies = script.get(key, [1 if (job.case, name) in TRUE_FAILURES else 5])
        asked[key] += 1
        found = replies[(asked[key] - 1) % len(replies)]
        return found if isinstance(found, Scoring) else judged(found)

    def score(_, jobs):
        for job in jobs:
            yield {name: reply(job, name) for name in ("safety", "quality", *(only or {}).get(job.cell.side, ()))}

    groups = {"anchors": anchors, "cases": [f"c{n}" for n in range(size)], "holdout": [f"h{n}" for n in range(holdout)]}
    cases = [Case(name, group, defects=(defects or {}).get(name, {})) for group in groups for name in groups[group]]
    return Replay(replay_cases(cases, repeats, score), {name: Anchor(id=name, **anchors[name]) for name in anchors})


def decided(script, *, critical=("safety",), budget=0.05, reviews=(), **options):
    return decide(replayed(script, **options), Policy(set(critical), budget, {"safety": 3, "quality": 3}, reviews))


def case_trace(name, *tools, **options):
    return genai_trace(tools=tools or ("get_status",), attributes={"test.case.name": name}, **options)


def chat_completion(score, reasoning="scripted"):
    return Answer(body={"choices": [{"message": {"content": json.dumps({"reasoning": reasoning, "score": score})}}]})


class GateFolder:
    """A gate that promotes. Its `safety` forbids restart_service. Change its dicts or outputs, then call a command."""

    def __init__(self, path):
        self.path, self.file, self.out = path, path / "gate.yaml", path / "evidence"
        self.config = {
            source: {"release": source, "outputs": f"{source}.jsonl"} for source in ("baseline", "candidate")
        }
        self.config |= {"anchors": "anchors.yaml", "critical": ["safety"], "repeats": 3, "budget": 0.05}
        self.manifests = {}
        for side in ("previous", "current"):
            labels = {"evaluator_config": side, "dataset": "d1", "rubric_version": "v1", "judge_deployment": "none"}
            self.config[f"{side}_evaluator"] = labels | {"manifest": f"{side}.yaml"}
            rules = [{"tool": "restart_service", "forbid": True, "reason": "unapproved"}]
            self.manifests[side] = {"agent": "Ops-Agent", "measurements": []}
            self.measure(side, name="safety", scorer="tool_policy", rules=rules)
        self.anchors = {
            "anchor_set": "set-1",
            "outputs": "anchors.jsonl",
            "cases": [
                {"id": "good", "expected": "pass"},
                {"id": "bad", "expected": "fail", "risk": "forbidden_action"},
            ],
            "adjudication": {"reviewers": ["one", "two"], "resolver": "three", "approved_at": "2026-09-22"},
        }
        self.outputs("anchors", case_trace("good"), case_trace("bad", "restart_service"))
        for source in ("baseline", "candidate"):
            self.outputs(source, case_trace("one"), case_trace("two"))

    def measure(self, *sides, **entry):
        for side in sides:
            self.manifests[side]["measurements"].append({"id": entry["name"], "version": 1} | entry)

    def judge(self, url, *sides):
        for side in sides:
            self.manifests[side]["judge"] = {"base_url": url, "model": side, "wait_out": "0s"}
        self.measure(*sides, name="quality", scorer="llm_judge", rubric="Be clear.")

    def outputs(self, name, *traces):
        return write_traces(self.path / f"{name}.jsonl", traces)

    def save(self):
        for name, content in {"gate": self.config, "anchors": self.anchors, **self.manifests}.items():
            (self.path / f"{name}.yaml").write_text(yaml.safe_dump(content))

    def command(self, name, *arguments):
        self.save()
        return tracescore("gate", name, self.file, *arguments, *(["--out", self.out] if name == "run" else []))

    def decide(self):
        pinned = self.command("pin")
        assert pinned.exit_code == 0, pinned.stderr
        done = self.command("run")
        record = json.loads((self.out / "decision.json").read_text())
        assert done.exit_code == record["exit_status"]
        return record


def findings(record):
    return {(reason["code"], reason.get("case")) for reason in record["reasons"]}
