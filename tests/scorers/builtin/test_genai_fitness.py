import pytest

from support.commands import score_with
from support.scoring import brief, run_calling, run_with_uncaptured_tools
from support.telemetry import fullsend_trace, genai_trace

NO_USAGE = {"gen_ai.usage.output_tokens": None}


@pytest.mark.parametrize(
    "run",
    [run_calling("get"), fullsend_trace().run(), run_calling(attributes=NO_USAGE | {"error.type": "500"})],
    ids=["no content", "fullsend", "a failed call has no usage"],
)
def test_passes(run):
    assert brief(score_with("genai_fitness", run)) == "pass"


@pytest.mark.parametrize(
    ("run", "check", "advice"),
    [
        (genai_trace(agent="unknown").run(), "identity", "gen_ai.agent.name"),
        (run_calling(attributes={"gen_ai.request.model": None}), "model", "gen_ai.request.model"),
        (run_calling(attributes=NO_USAGE), "usage", "include_usage"),
        (run_calling(""), "tool_names", "gen_ai.tool.name"),
        (run_with_uncaptured_tools(), "tool_spans", "instrument the tools"),
    ],
)
def test_says_what_to_switch_on(run, check, advice):
    score = score_with("genai_fitness", run)
    assert (brief(score), score.value) == (f"fail no_{check}", 5 / 6)
    assert advice in score.explanation


def test_dropped_attributes_fail_and_name_the_limit():
    trace = genai_trace()
    trace.spans[1].dropped_attributes_count = 3
    score = score_with("genai_fitness", trace.run())

    assert brief(score) == "fail dropped_attributes"
    assert "OTEL_ATTRIBUTE_COUNT_LIMIT" in score.explanation


def test_skips():
    assert brief(score_with("genai_fitness", run_calling(incomplete=True))) == "skip incomplete"
    assert brief(score_with("genai_fitness", fullsend_trace(iterations=0).run())) == "skip no_agent_span"
