"""Manifests written for 0.1.0, on runs that are now read in a dialect which it did not have."""

from pathlib import Path

import pytest

from support.telemetry import Trace
from tracescore.scorers.manifests.conditions import Condition
from tracescore.scorers.manifests.manifest_set import Manifests

LANGFUSE = {"langfuse.observation.type": "span"}
OPENINFERENCE = {"openinference.span.kind": "LLM"}
CHAT = {"gen_ai.operation.name": "chat"}
AGENT = {"gen_ai.operation.name": "invoke_agent"}
SUMMARY = {"llm.request.type": "completion", "litellm.call_id": "1"}
NAMES = ("openinference", "openllmetry", "genai", "fullsend", "langfuse", "litellm", "mastra")


def nested(*layers, scope=None):
    trace, parent = Trace(scope=scope), None
    for attributes in layers:
        parent = trace.span("handle", parent, attributes)
    return trace


@pytest.mark.parametrize(
    ("trace", "names"),
    [
        (nested(LANGFUSE, OPENINFERENCE), {"langfuse", "openinference"}),
        (nested({"langfuse.observation.type": "agent"}, AGENT, OPENINFERENCE), {"langfuse", "genai"}),
        (nested(CHAT | {"llm.request.type": "completion"}, scope="litellm"), {"litellm", "openllmetry"}),
        (nested(CHAT | {"litellm.call_type": "completion"}, scope="litellm"), {"litellm", "genai"}),
        (nested(AGENT | {"mastra.span.type": "agent_run"}, CHAT), {"mastra", "genai"}),
        (nested(LANGFUSE | CHAT | SUMMARY, scope="langfuse-sdk"), {"langfuse", "openllmetry"}),
        (nested(AGENT, OPENINFERENCE), {"genai"}),
    ],
)
def test_a_condition_may_name_the_dialect_of_either_release(trace, names):
    run = trace.run()

    assert {name for name in NAMES if Condition(convention=name).holds(run, set())} == names
    assert {name for name in NAMES if not Condition(not_convention=name).holds(run, set())} == names


@pytest.mark.parametrize(("root", "taken"), [(LANGFUSE, "ops"), (AGENT | {"gen_ai.agent.name": "billing"}, "*")])
def test_a_root_still_selects_the_manifest_of_a_run_that_has_gained_a_name(root, taken):
    measurements = "measurements: [{id: em-001, scorer: outcome, version: 1}]"
    files = {
        "ops.yaml": f"agent: ops\nroot: {{name: handle}}\n{measurements}",
        "all.yaml": f"agent: '*'\n{measurements}",
    }
    manifests = Manifests.parse({Path(name): text.encode() for name, text in files.items()})
    trace = Trace()
    trace.span("chat", trace.span("handle", None, root), OPENINFERENCE)
    [run] = trace.runs(*manifests.selectors)

    assert manifests.for_run(run).agent == taken
