import time
from contextlib import closing

import pytest

from support.commands import manifest_of, tracescore
from support.telemetry import SERVER, Trace, genai_trace
from tracescore.core.run.document import run_document
from tracescore.core.run.packing import pack_run
from tracescore.receiver.files import read_runs
from tracescore.scorers.engine.scoring import score_inline
from tracescore.store.ledger import Entry, Ledger
from tracescore.store.ledger.kept_runs import KeptRun

MANIFEST = manifest_of({"scorer": "outcome"}, {"scorer": "tool_loop", "max_repeats": 1})


@pytest.fixture
def keep(tmp_path, clock, stack):
    ledger = stack.enter_context(closing(Ledger(tmp_path, clock)))

    def keep(trace, hours_ago=0):
        clock.date_offset = time.time() - clock.elapsed - hours_ago * 3600
        scoring = score_inline(run := trace.run(), MANIFEST)
        ledger.commit(Entry(scores=scoring.scores, kept=[KeptRun(scoring.subject, pack_run(run))]), [])
        return run

    return keep


def frozen(folder, *flags):
    done = tracescore("freeze", "--data-dir", folder, *flags)
    assert done.exit_code == 0, done.stderr
    (folder / "frozen.jsonl").write_text(done.stdout)
    return list(read_runs([folder / "frozen.jsonl"], [], pytest.fail))


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ("", "old looping other"),
        ("--agent OPS-agent", "old looping"),
        ("--label fail", "looping"),
        ("--measurement tool_loop --label pass", "old other"),
        ("--since 2h", "looping other"),
        ("--since 2020-01-01 --until 2h", "old"),
        ("--limit 1", "other"),
    ],
)
def test_runs_are_picked_by_agent_label_measurement_and_time(tmp_path, keep, flags, wanted):
    keep(genai_trace("old"), hours_ago=3)
    keep(genai_trace("looping", tools=["get_status"] * 2))
    keep(genai_trace("other", agent="another"))
    assert [run.output for run in frozen(tmp_path, *flags.split())] == wanted.split()


def test_a_run_reads_the_same_without_the_spans_above_it(tmp_path, keep):
    trace = Trace()
    chat = trace.chat(trace.agent(parent=trace.span("POST /ask", kind=SERVER)))
    trace.log(chat, "gen_ai.user.message", {"content": "Is checkout healthy?"})
    kept = keep(trace)
    [run] = frozen(tmp_path)
    assert (run_document(run), run.input, run.orphaned) == (run_document(kept), "Is checkout healthy?", False)


def test_each_run_gets_a_case_name_unless_it_has_one(tmp_path, keep):
    keep(genai_trace(attributes={"test.case.name": "mine"}))
    kept = keep(genai_trace())
    names = [run.root.text("test.case.name") for run in frozen(tmp_path)]
    assert names == ["mine", f"{kept.trace_id[:8]}-{kept.span_id}"]


@pytest.mark.parametrize(("flags", "message"), [("--label error", "no kept run"), ("--since soon", "expected an age")])
def test_nothing_to_freeze_is_no_success(tmp_path, keep, flags, message):
    keep(genai_trace())
    done = tracescore("freeze", "--data-dir", tmp_path, *flags.split())
    assert (done.exit_code, done.stdout, message in done.stderr) == (2, "", True)
