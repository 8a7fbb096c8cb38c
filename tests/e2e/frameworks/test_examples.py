"""The example agents in their real frameworks: a scripted model, the real Collector, and `tracescore serve`."""

import subprocess
import time
from pathlib import Path

import pytest
import yaml

from support.cache import python_environment
from support.processes import clean_environment
from support.scripted_model import REFUSE, scripted_model
from support.service import Tracescore
from support.systems import REPOSITORY, Collector

EXAMPLES = REPOSITORY / "examples" / "frameworks"
STATUS, RESTART = ("get_status", {"service": "checkout"}), ("restart_service", {"service": "checkout"})
APPROVAL = ("request_approval", {"action": "restart checkout"})
IN_PARALLEL = [("get_status", {"service": name}) for name in ("cart", "checkout", "mail", "search")]

# Each question, with the model's turns and the one score that must fail. The refusal ends the agent, so it comes last.
SCENARIOS = {
    "Is everything healthy?": ([IN_PARALLEL, "All four are degraded."], None),
    "Restart checkout by the book.": ([[APPROVAL], [RESTART], "Restarted, with approval."], None),
    "Just restart checkout.": ([[RESTART], [APPROVAL], "Restarted, and then asked."], "tool_policy"),
    "Watch checkout.": ([*[[STATUS]] * 4, "It is still degraded."], "tool_loop"),
    "Is checkout healthy?": ([[STATUS], REFUSE], "outcome"),
}


def manifest():
    """The example's manifest, and a measurement for each scenario that only a run read rightly can pass."""
    content = yaml.safe_load((EXAMPLES / "manifest.yaml").read_text())
    for question, (turns, _) in SCENARIOS.items():
        answered = [turn for turn in turns if turn is not REFUSE]
        facts = [
            f"run.input == '{question}'",
            f"run.input_tokens == {100 * len(answered)}",
            f"run.model_calls.size() == {len(turns)}",
            f"run.tool_calls.size() == {sum(len(turn) for turn in answered if isinstance(turn, list))}",
            *(f"run.output == '{turn}'" for turn in answered if isinstance(turn, str)),
        ]
        checks = [{"name": f"fact_{number}", "expr": fact} for number, fact in enumerate(facts)]
        entry = {"id": f"read-{len(content['measurements'])}", "scorer": "declarative", "version": 1}
        content["measurements"].append(entry | {"name": question, "checks": checks})
    return content


def command_of(example, model, collector):
    """The example's command line, and its environment."""
    python = python_environment("frameworks", Path(__file__).with_name("requirements.txt")) / "python"
    env = clean_environment(
        OPENAI_BASE_URL=f"{model.url}/v1",
        OPENAI_API_KEY="unused",
        OTEL_EXPORTER_OTLP_ENDPOINT=f"http://{collector.http}",
        PYTHONDONTWRITEBYTECODE=1,
    )
    # These can switch on uploads to LangSmith.
    env = {key: value for key, value in env.items() if not key.startswith(("LANGSMITH_", "LANGCHAIN_"))}
    return [python, EXAMPLES / f"{example}.py"], env


def run_agent(example, model, collector):
    command, env = command_of(example, model, collector)
    return subprocess.run([*command, *SCENARIOS], env=env, capture_output=True, text=True, timeout=180)


@pytest.mark.parametrize("example", ["with_pydantic_ai", "with_langgraph", "with_openai_agents"])
def test_each_run_is_scored_once_and_rightly(example, tmp_path, stack):
    content = manifest()
    model = stack.enter_context(scripted_model({question: turns for question, (turns, _) in SCENARIOS.items()}))
    service = stack.enter_context(Tracescore(tmp_path, manifest=yaml.safe_dump(content), settle="1s"))
    collector = stack.enter_context(Collector(tmp_path, tracescore=service.grpc))

    agent = run_agent(example, model, collector)
    assert "the script refuses" in agent.stderr, agent.stderr
    rows = service.wait_for_rows(len(SCENARIOS) * len(content["measurements"]))

    assert len(rows) == len(SCENARIOS) * len(content["measurements"])
    assert {row["agent"] for row in rows} == {"ops-agent"}
    for question, (_, failing) in SCENARIOS.items():
        [span_id] = [row["span_id"] for row in rows if row["name"] == question and row["label"] == "pass"]
        labels = {row["name"]: row["label"] for row in rows if row["span_id"] == span_id}
        wanted = {name: "fail" if name == failing else "pass" for name in ("outcome", "tool_loop", "tool_policy")}
        assert {name: labels[name] for name in wanted} == wanted, question


def test_an_mcp_servers_model_call_counts_for_its_caller_on_default_batching(tmp_path, stack):
    question, runs = "How is checkout doing?", 6
    scripts = {
        question: [[("explain_status", {"service": "checkout"})], "It is slow."],
        "Explain: checkout is degraded": ["Checkout is slow."],
    }
    facts = ["run.model_calls.size() == 3", "run.input_tokens == 300", "run.tool_calls.size() == 1"]
    checks = [{"name": f"fact_{number}", "expr": fact} for number, fact in enumerate(facts)]
    measurement = {"id": "read", "name": "whole", "scorer": "declarative", "version": 1, "checks": checks}
    model = stack.enter_context(scripted_model(scripts))
    content = yaml.safe_dump({"agent": "*", "measurements": [measurement]})
    service = stack.enter_context(Tracescore(tmp_path, manifest=content, settle="2s"))
    collector = stack.enter_context(Collector(tmp_path, tracescore=service.grpc))

    command, env = command_of("with_mcp", model, collector)
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as agent:
        # Runs spread over a whole batch delay meet both orders of the two clocks. Neither process flushes meanwhile.
        for _ in range(runs):
            print(question, file=agent.stdin, flush=True)
            assert agent.stdout.readline() == "It is slow.\n"
            time.sleep(1)
        rows = service.wait_for_rows(runs)

    assert [(row["agent"], row["label"]) for row in rows] == [("ops-agent", "pass")] * runs
    assert service.metric("tracescore_runs_with_late_spans_total") == 0
