import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import func, select

from support.commands import json_lines, tracescore
from support.old_ledger import restore_old_ledger
from support.telemetry import FIXTURES, Trace, fullsend_trace, genai_trace, write_traces
from tracescore.authoring.draft.quoting import pattern_for
from tracescore.core.selector import name_matches
from tracescore.store.ledger.schema import KEPT_RUNS

HOSTILE = [
    "*",
    "get_*",
    "a?c",
    "[x]",
    'a"b\\',
    "x\n- {tool: y}",
    "# no",
    "\x1b]0;x\x07",
    "\u202e\x85\u2028",
    "null",
    "é😀",
]


@pytest.fixture
def draft(tmp_path):
    def draft(traces, *flags):
        done = tracescore("draft", write_traces(tmp_path / "usual.jsonl", traces), *flags)
        assert done.exit_code == 0, done.stderr
        (tmp_path / "draft.yaml").write_text(done.stdout)
        return done.stdout

    return draft


@pytest.fixture
def failures(tmp_path):
    def failures(traces):
        path = write_traces(tmp_path / "tried.jsonl", traces)
        rows = json_lines(tracescore("score", path, "--manifests", tmp_path / "draft.yaml", "--json").stdout)
        assert rows
        return {(row["name"], row["reason"]) for row in rows if row["label"] in ("fail", "error")}

    return failures


def measurements(text):
    return {entry.get("name", entry["scorer"]): entry for entry in yaml.safe_load(text)["measurements"]}


def prose(text):
    return " ".join(line.strip("# ") for line in text.splitlines())


def test_it_passes_its_traffic_and_catches_a_stranger(draft, failures):
    usual = [genai_trace(tools=["verify", "refund"]) for _ in range(30)]
    text = draft(usual)
    costly = genai_trace(tools=["verify"])
    costly.chat(costly.root, {"gen_ai.usage.input_tokens": 201}, answer="Done.")
    assert yaml.safe_load(text)["agent"] == "ops-agent"
    assert len(text.splitlines()) < 50
    assert "too little" not in text
    assert "checkout" not in text.lower()
    assert failures(usual) == set()
    assert failures([genai_trace(tools=["drop_table"])]) == {("allowed_tools", "tool_not_allowed")}
    assert failures([genai_trace(tools=["verify"] * 4)]) == {("tool_loop", "tool_loop")}
    assert failures([costly]) == {("budget", "input_tokens")}


def test_an_ordering_is_a_comment_that_works_once_switched_on(draft, failures, tmp_path):
    text = draft([genai_trace(tools=["verify", "refund"]) for _ in range(10)])
    assert failures([genai_trace(tools=["refund"])]) == set()
    (tmp_path / "draft.yaml").write_text(text.replace("# - {tool:", "- {tool:"))
    assert failures([genai_trace(tools=["refund"])]) == {("allowed_tools", "missing_prerequisite")}
    assert "requires" not in draft([genai_trace(tools=["verify", "refund"][n == 0 :]) for n in range(12)])


def test_what_would_fail_is_switched_off_and_says_so(draft, failures):
    crashed = Trace()
    crashed.chat(crashed.agent(failed=True))
    traffic = [genai_trace(), genai_trace(tools=["poll"] * 6), crashed]
    text = draft(traffic)
    assert "outcome" not in measurements(text)
    assert "does not pass 1 of these runs (run_failed)" in prose(text)
    assert measurements(text)["tool_loop"]["max_repeats"] == 9
    assert "too little traffic" in prose(text)
    assert failures(traffic) == set()


def test_several_agents_share_a_draft_unless_one_is_picked(draft, failures):
    traffic = [genai_trace(agent="a", tools=["x"]), genai_trace(agent="B", tools=["y"]), genai_trace(agent=None)]
    assert "3 agents at once" in prose(draft(traffic))
    assert failures(traffic) == set()
    text = draft(traffic, "--agent", "b")
    assert (yaml.safe_load(text)["agent"], measurements(text)["allowed_tools"]["rules"]) == ("B", [{"allow": ["y"]}])


@pytest.mark.parametrize("agent", [None, "n" * 300, "a: b\n\x1b[2J", "true"])
def test_any_agents_runs_are_scored_by_their_draft(draft, failures, agent):
    assert "\x1b" not in draft([genai_trace(agent=agent)])
    assert ("allowed_tools", "tool_not_allowed") in failures([genai_trace(agent=agent, tools=["other"])])


def test_hostile_tool_names_stay_text_and_let_no_stranger_in(draft, failures):
    traffic = [genai_trace(tools=[*HOSTILE, "n" * 5000]) for _ in range(10)]
    assert all(line.isprintable() for line in draft(traffic).split("\n"))
    assert failures(traffic) == set()
    assert failures([genai_trace(tools=["get_secrets"])]) == {("allowed_tools", "tool_not_allowed")}


@given(st.text(st.characters(), min_size=1))
def test_a_pattern_matches_its_name_after_a_trip_through_yaml(name):
    assert name_matches(name, yaml.safe_load(pattern_for(name).encode()))


def test_a_thousand_tools_are_listed_and_endless_ones_are_not(draft):
    text = draft([genai_trace(tools=[f"tool_{n}" for n in range(1000)])])
    assert len(measurements(text)["allowed_tools"]["rules"][0]["allow"]) == 1000
    assert len(text.splitlines()) < 250
    text = draft([genai_trace(tools=[f"tool_{n}" for n in range(2100)])])
    assert "allowed_tools" not in measurements(text)
    assert "No allow-list" in text


def test_facts_that_were_not_captured_get_no_rule(draft):
    trace = Trace()
    trace.chat(trace.agent(), {"gen_ai.usage.input_tokens": None, "gen_ai.response.finish_reasons": ["tool_calls"]})
    text = draft([trace])
    assert "allowed_tools" not in measurements(text)
    assert "No budget for tool_calls, input_tokens" in text


def test_a_cost_gets_a_budget_in_dollars(draft, failures):
    def costing(dollars):
        trace = Trace()
        trace.chat(trace.agent(), {"gen_ai.usage.cost": dollars}, asked="Hello.", answer="Hello.")
        return trace

    assert "run.estimated_cost_usd <= 0.13" in draft([costing(0.031)])
    assert failures([costing(0.2)]) == {("budget", "estimated_cost_usd")}


def test_an_agent_without_tools_may_call_none(draft, failures):
    draft([genai_trace(tools=())])
    assert failures([genai_trace()]) == {("allowed_tools", "tool_not_allowed")}


def test_the_built_in_checks_are_those_that_apply(draft):
    assert "trace_fitness" not in draft([genai_trace()])
    assert "trace_fitness" in measurements(draft([fullsend_trace()]))


def test_every_recorded_framework_passes_the_draft_of_them_all(tmp_path):
    files = [FIXTURES / "frameworks"]
    (tmp_path / "draft.yaml").write_text(tracescore("draft", *files).stdout)
    rows = json_lines(tracescore("score", *files, "--manifests", tmp_path / "draft.yaml", "--json").stdout)
    assert {row["label"] for row in rows} == {"pass", "skip"}


def test_kept_runs_are_said_to_lean_to_failures(pipeline, tmp_path):
    rule = {"id": "a", "scorer": "tool_policy", "version": 1, "rules": [{"tool": "wipe", "forbid": True}]}
    service = pipeline(json.dumps({"agent": "*", "measurements": [rule]}), settings={"keep_runs_sample": 1})
    for tool in ("wipe", "read"):
        service.send(genai_trace(tools=[tool]))
    service.wait(10)
    text = tracescore("draft", "--data-dir", tmp_path).stdout
    assert "kept runs, of which 1 failed a score" in prose(text)
    assert '"read",  # 1 run\n' in text
    assert '"wipe",  # 1 run, all of which failed a score\n' in text

    with service.ledger.database.writing() as transaction:
        [(first,)] = transaction.rows(select(func.min(KEPT_RUNS.c.id)))
        transaction.execute(KEPT_RUNS.update().where(KEPT_RUNS.c.id == first).values(run=b"junk"))
    done = tracescore("draft", "--data-dir", tmp_path)
    assert "Drafted from 1 run" in done.stdout
    assert "is damaged" in done.stderr


def test_it_reads_the_ledger_of_an_older_service(tmp_path):
    restore_old_ledger(tmp_path)
    assert measurements(tracescore("draft", "--data-dir", tmp_path).stdout)


@pytest.mark.parametrize(("flags", "message"), [("--agent other", "no run to draft"), ("--since 1d", "or FILES")])
def test_it_refuses_to_draft_from_nothing(tmp_path, flags, message):
    done = tracescore("draft", write_traces(tmp_path / "runs", [genai_trace()]), *flags.split())
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
