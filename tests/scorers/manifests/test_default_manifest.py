import subprocess
import sys

import pytest

from support.dialogues import calls, last_turn, says, user
from support.scoring import run_calling
from support.telemetry import fullsend_trace
from tracescore.scorers.engine.scoring import score_inline
from tracescore.scorers.manifests.manifest_set import Manifests


@pytest.mark.parametrize(
    ("run", "names"),
    [
        (fullsend_trace(tools=9).run(), "trace_fitness run_health outcome"),
        (
            last_turn(user("Well?"), *calls("get_status"), says("Fine.")),
            "outcome tool_loop genai_fitness tool_errors invented_id answer leak",
        ),
        (last_turn(user("Well?"), says("Fine.")), "outcome genai_fitness answer leak"),
        (run_calling(*["get"] * 9), "outcome genai_fitness"),
    ],
    ids=["fullsend", "content", "no tools", "no content"],
)
def test_a_healthy_run_gets_only_passes_and_at_once(run, names):
    scoring = score_inline(run, Manifests.load(None).for_run(run))
    assert [(score.name, score.label) for score in scoring.scores] == [(name, "pass") for name in names.split()]
    assert not scoring.deferred


def test_it_loads_no_heavy_library():
    code = f"import sys; from {Manifests.__module__} import Manifests; Manifests.load(None); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"cel_expr_python", "jsonschema", "re2", "genai_prices", "phonenumbers", "stdnum"} & set(modules)
