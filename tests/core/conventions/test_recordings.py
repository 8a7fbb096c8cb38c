"""Real frameworks' telemetry, against what each scripted agent did."""

import json
import random
from functools import cache

import pytest

from support.telemetry import FIXTURES
from tracescore.core.run.document import run_document
from tracescore.receiver.files import read_traces, runs_in

FOLDER = FIXTURES / "frameworks"
EXPECTED = [json.loads(line) for line in (FOLDER / "expected.jsonl").read_text().splitlines()]
RECORDINGS = sorted({truth["recording"] for truth in EXPECTED})
WITHOUT_RESULTS = {"haystack"}
WITHOUT_SCHEMAS = {"dspy-3.0", "mastra", "bedrock", "gemini", "haystack", "langsmith-old-langchain", "openai-v2"}


@cache
def traces_of(recording):
    return list(read_traces([FOLDER / f"{recording}.jsonl.gz"], pytest.fail))


@cache
def runs_of(recording):
    return [run for trace_id, records in traces_of(recording) for run in runs_in(trace_id, records, ())]


def facts_of(run):
    calls = [[call.name, call.arguments, bool(call.error)] for call in run.tool_calls]
    return run_document(run) | {"model_calls": len(run.model_calls), "tool_calls": calls}


@pytest.mark.parametrize("truth", EXPECTED, ids=lambda truth: f"{truth['recording']}-{truth['scenario']}")
def test_the_run_is_read_as_it_happened(truth):
    wanted = {key: value for key, value in truth.items() if key not in ("recording", "scenario")}
    key = "span_id" if "span_id" in wanted else "input"
    [run] = [run for run in runs_of(truth["recording"]) if getattr(run, key) == wanted[key]]

    assert {name: fact for name, fact in facts_of(run).items() if name in wanted} == wanted
    assert not run.tool_calls_missing


@pytest.mark.parametrize("recording", RECORDINGS)
def test_no_other_trace_holds_a_run(recording):
    assert len(runs_of(recording)) == sum(truth["recording"] == recording for truth in EXPECTED)


@pytest.mark.parametrize("recording", RECORDINGS)
def test_the_order_of_arrival_changes_nothing(recording):
    shuffle = random.Random(7).sample
    traces = [(trace_id, shuffle(records, len(records))) for trace_id, records in traces_of(recording)]
    runs = [run for trace_id, records in traces for run in runs_in(trace_id, records, ())]

    assert list(map(run_document, runs)) == list(map(run_document, runs_of(recording)))


@pytest.mark.parametrize("recording", sorted(set(RECORDINGS) - WITHOUT_RESULTS))
def test_results_are_what_the_tools_returned(recording):
    calls = [call for run in runs_of(recording) for call in run.tool_calls]
    runbooks = {call.result for call in calls if call.name == "read_runbook"}
    statuses = [(call.arguments["service"], call.result) for call in calls if call.name == "get_status"]

    assert runbooks or statuses
    assert runbooks <= {"Runbook for checkout: check status first; a restart needs approval."}
    # OpenInference hands Gemini's wrapped result on as text.
    form = '{"result": "%s is degraded"}' if recording == "gemini-openinference" else "%s is degraded"
    assert all(result == form % service for service, result in statuses)


@pytest.mark.parametrize("recording", sorted(set(RECORDINGS) - WITHOUT_SCHEMAS))
def test_schemas_are_found(recording):
    run = runs_of(recording)[0]

    assert "service" in run.tool_definitions[run.tool_calls[0].name].parameters["properties"]


@pytest.mark.parametrize(
    ("recording", "convention"),
    [
        ("dspy", "dspy"),
        ("google-adk", "adk"),
        ("google-adk-legacy", "adk"),
        ("langgraph-openinference", "openinference"),
        ("langgraph-openllmetry", "openllmetry"),
        ("litellm-default", "litellm"),
        ("mastra", "mastra"),
        ("openai-v2", "genai"),
        ("spring-ai-1", "spring_ai"),
        ("vercel-ai", "genai"),
        ("vercel-ai-v6", "vercel"),
    ],
)
def test_the_dialect_is_named(recording, convention):
    assert {run.convention for run in runs_of(recording)} == {convention}
