"""A real Pydantic AI agent that pauses for approval, through the real Collector."""

import subprocess
from pathlib import Path

from support.cache import python_environment
from support.chats import manifest_text
from support.processes import clean_environment
from support.scripted_model import scripted_model
from support.service import Tracescore
from support.systems import Collector
from support.telemetry import FIXTURES

VERIFY, REFUND = ("verify_identity", {"customer": "c-1"}), ("issue_refund", {"customer": "c-1", "amount": 40})
SCRIPT = {"Refund order A1.": [[VERIFY], [REFUND], "That is settled.", "You are welcome."]}


def policy(name, **requires):
    return {"name": name, "scorer": "tool_policy", "rules": [{"tool": "issue_refund", "requires": requires}]}


def test_each_turn_and_the_whole_conversation_get_the_right_scores(tmp_path, stack):
    whole = "run.tool_calls.map(c, c.name) == ['verify_identity', 'issue_refund'] && run.input_tokens == 400"
    manifest = manifest_text(
        {"scorer": "outcome"},
        policy("verified", tool="verify_identity", result={"verified": {"equals": True}}, same=["customer"]),
        policy("order_checked", tool="get_order"),
        {"name": "whole", "scorer": "declarative", "scope": "conversation", "checks": [{"name": "all", "expr": whole}]},
        conversation={"idle": "10s"},
    )
    model = stack.enter_context(scripted_model(SCRIPT))
    service = stack.enter_context(Tracescore(tmp_path, manifest=manifest, settle="1s"))
    collector = stack.enter_context(Collector(tmp_path, tracescore=service.grpc))
    python = python_environment("frameworks", Path(__file__).with_name("requirements.txt")) / "python"
    env = clean_environment(
        OPENAI_BASE_URL=f"{model.url}/v1",
        OPENAI_API_KEY="unused",
        OTEL_EXPORTER_OTLP_ENDPOINT=f"http://{collector.http}",
    )

    subprocess.run(
        [python, FIXTURES / "approvals/agent.py", "pydantic-ai", "approved"], env=env, check=True, timeout=180
    )

    rows = sorted(service.wait_for_rows(10, 60), key=lambda row: row["ended_at"])
    labels = {name: [row["label"] for row in rows if row["name"] == name] for name in {row["name"] for row in rows}}
    assert labels.pop("outcome")[1:] == ["pass", "pass"]
    # The refund counts in the second turn, where it ran.
    assert labels == {"verified": ["pass"] * 3, "order_checked": ["pass", "fail", "pass"], "whole": ["pass"]}
    assert len({row["conversation_id"] for row in rows}) == 1
    assert [row["span_id"] for row in rows if row["name"] == "whole"] == [rows[-1]["span_id"]]
