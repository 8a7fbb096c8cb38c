import pytest

from support.gate import case_trace
from support.telemetry import Trace, fullsend_trace, genai_trace


def without_arguments():
    trace = genai_trace(tools=())
    trace.tool("get_status", trace.root)
    return trace


def without_model_spans():
    trace = Trace()
    trace.tool("get_status", trace.agent(), arguments={})
    return trace


def gaps(gate, *traces, flags=()):
    gate.config["write_tools"] = ["scale_*"]
    gate.command("pin")
    done = gate.command("canary", gate.outputs("production", *traces), *flags)
    found = [" ".join(line.split()[1:-6]) for line in done.stdout.splitlines() if line.startswith("GAP")]
    assert done.exit_code == (11 if found else 0), done.stderr
    return found


def test_runs_like_the_frozen_ones_pass_whatever_their_scores(gate):
    assert gaps(gate, genai_trace(), genai_trace(tools=()), genai_trace(tools=["restart_service"])) == []


@pytest.mark.parametrize(
    ("make", "gap"),
    [
        (lambda: fullsend_trace(agent="ops-agent"), "dialect fullsend"),
        (without_model_spans, "span kind model"),
        (lambda: genai_trace(tools=()), "span kind any tool call"),
        (without_arguments, "field tool arguments"),
        (lambda: genai_trace(tools=[""]), "skip safety"),
        (lambda: genai_trace(tools=["scale_up"]), "write tool scale_*"),
    ],
)
def test_each_kind_of_gap_is_named(gate, make, gap):
    assert gap in gaps(gate, make())


def test_an_attribute_that_the_manifest_reads_is_checked(gate):
    gate.measure(
        "current",
        name="n",
        scorer="declarative",
        checks=[{"name": "c", "assert": "exists", "attribute": "test.case.name"}],
    )
    assert gaps(gate, genai_trace()) == ["field test.case.name for c"]


def test_the_tolerance_covers_shares_but_no_write(gate):
    traces = [without_arguments(), genai_trace(tools=["scale_up"]), genai_trace(), genai_trace()]
    assert gaps(gate, *traces, flags=["--tolerance", "0.25"]) == ["write tool scale_*"]


def test_no_run_of_the_agent_or_a_stale_lock_is_refused(gate):
    gate.command("pin")
    done = gate.command("canary", gate.outputs("production", genai_trace(agent="another")))
    assert (done.exit_code, "no run of the agent" in done.stderr) == (2, True)
    done = gate.command("canary", gate.outputs("candidate", case_trace("one")))
    assert (done.exit_code, "stale" in done.stderr) == (2, True)
