import pytest

from support.commands import manifest_of
from support.judge import completion
from support.telemetry import genai_trace
from tracescore.scorers.engine.offline import score_runs
from tracescore.scorers.engine.pool import ScorerPool


@pytest.fixture
def judge(stand_in, clock):
    """Scores one trace against `stand_in`. Calls share their limits, and pauses pass on the fake clock."""
    stand_in.answer, shared = lambda _: completion(), ScorerPool(clock)

    def score(trace=None, scorer="llm_judge", endpoint=None, pool=shared, **options):
        options |= {"rubric": "Be right."} if scorer == "llm_judge" else {}
        settings = {"base_url": f"{stand_in.url}/v1", "model": "judge"} | (endpoint or {})
        manifest = manifest_of({"scorer": scorer} | options, judge=settings)
        [(_, [score])] = score_runs([((trace or genai_trace()).runs()[0], manifest)], pool)
        return score

    return score
