import json
import time
from contextlib import closing

from support.chats import turn
from support.commands import tracescore
from support.sliced_scores import commit, sliced
from tracescore.core.run.packing import pack_run
from tracescore.core.score import Subject
from tracescore.store.ledger import Entry, Ledger
from tracescore.store.ledger.kept_runs import KeptRun


def test_the_exit_status_is_the_verdict(tmp_path):
    with closing(Ledger(tmp_path, time)) as ledger:
        now = time.time() - 1
        runs = {"v1": (600, 0), "same": (400, 0), "few": (3, 0), "bad\x1b": (50, 50)}
        commit(ledger, *(sliced(now, *counts, release=name, environment="prod") for name, counts in runs.items()))

        def compare(candidate, *flags):
            sides = ["--agent", "ops", "--baseline", "v1", "--candidate", candidate]
            return tracescore("compare", "--data-dir", tmp_path, *sides, *flags)

        assert [compare(name, "--environment", "prod").exit_code for name in runs] == [2, 0, 10, 11]
        assert compare("same", "--where", "environment=staging").exit_code == 10
        assert json.loads(compare("same", "--json", "--since", "2h").stdout)["verdict"] == "not_worse"
        table = compare("bad\x1b").stdout
        assert "50.0% of 100" in table
        assert "bad\\x1b" in table


def test_freeze_takes_the_same_filters(tmp_path):
    with closing(Ledger(tmp_path, time)) as ledger:
        runs = [turn("chat", 0, attributes={"gen_ai.agent.version": name}).run() for name in ("v1", "v2")]
        ledger.commit(Entry(kept=[KeptRun(Subject.of(run), pack_run(run)) for run in runs]), [])
    frozen = tracescore("freeze", "--data-dir", tmp_path, "--where", "release=v2").stdout

    assert [run.trace_id in frozen for run in runs] == [False, True]
