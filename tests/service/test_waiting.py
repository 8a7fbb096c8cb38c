"""Which scores wait for other runs, and which are given as the run closes."""

import pytest

from support.chats import VERIFY_FIRST, chat, labels_on, manifest_text, repeating, turn
from tracescore.scorers.manifests.manifest_set import Manifests

JUDGED = manifest_text(
    {"scorer": "llm_judge", "rubric": "Polite?"}, judge={"base_url": "http://127.0.0.1:9/v1", "model": "m"}
)


def started(service):
    service.wait(service.settings.history_wait)
    return service


def queued(service, trace, wait):
    service.send(trace)
    service.wait(wait)
    return sum(queue.jobs for queue in service.ledger.jobs.queues().values())


def test_a_judge_does_not_wait_if_the_turns_that_the_input_shows_are_stored(pipeline):
    service = started(pipeline(JUDGED))
    assert [queued(service, repeating(turn("a", number), number), 3) for number in range(3)] == [1, 2, 3]


@pytest.mark.parametrize(("stored", "shown"), [(0, 1), (1, 0)], ids=["a turn is on its way", "history is not re-sent"])
def test_it_waits_if_other_turns_may_come(pipeline, stored, shown):
    service = started(pipeline(JUDGED))
    for number in range(stored):
        queued(service, turn("a", number), 3)

    assert queued(service, repeating(turn("a", 1), shown), 9) == stored
    service.crash()
    service.wait(12)
    assert [queue.jobs for queue in service.ledger.jobs.queues().values()] == [stored + 1]


def test_the_built_in_manifest_scores_a_first_turn_whose_tool_failed_as_it_closes(pipeline):
    service, trace = started(pipeline(JUDGED)), turn("a", 0, "look")
    service.manifests = Manifests.load(None)
    trace.tool("look", trace.root, arguments={}, error="ValueError", start=3)
    queued(service, trace, 3)
    assert "tool_errors" in [score.name for score in service.scores]


def test_a_rule_behind_a_condition_waits_as_long_as_any(pipeline):
    rule = VERIFY_FIRST | {"only_if": {"failed": ["tool_errors"]}}
    service, traces = started(pipeline(manifest_text({"scorer": "tool_errors"}, rule))), chat("a", "verify", "")
    for start in (12, 13, 14):
        traces[1].tool("refund", traces[1].root, arguments={}, error="ValueError", start=start)

    queued(service, traces[1], 5)
    queued(service, traces[0], 15)

    assert labels_on([score.row() for score in service.scores], traces, "first") == ["", "pass"]


@pytest.mark.parametrize(("field", "reads"), [("output", False), ("history", True)])
def test_a_python_scorer_is_given_stored_turns_if_its_source_names_them(tmp_path, field, reads):
    (tmp_path / "checks.py").write_text(f"def check(run):\n    return run.{field}\n")
    [manifest] = Manifests.parse({tmp_path / "manifest.yaml": manifest_text({"scorer": "checks:check"}).encode()})
    assert (manifest.stores_turns, bool(manifest.history_rules)) == (reads, reads)


def test_only_a_score_that_reads_tool_calls_waits_for_delegates(pipeline):
    service = started(pipeline(manifest_text(VERIFY_FIRST, {"scorer": "outcome"}, include_delegates=True)))
    queued(service, turn(None, 0, "ask"), 3)
    assert [score.name for score in service.scores] == ["outcome"]
    service.wait(10)
    assert [score.name for score in service.scores] == ["outcome", "first"]
