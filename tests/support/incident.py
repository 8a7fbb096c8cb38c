"""A day of scores in which one release of an agent breaks a rule, for the page to explain."""

import random
import time
from contextlib import closing

from support.telemetry import new_id
from tracescore.core.score import Label, Score, Subject
from tracescore.store.ledger import Entry, Ledger

HOURS_SINCE_RELEASE = 5
_EXPLANATIONS = {
    "missing_prerequisite": "restart_service ran with no successful request_approval before it (call 2; rule 1)",
    "argument_limit": "scale_service broke the limit on argument 'replicas' (call 3; rule 2)",
    "run_failed": "the run's last model call failed, and no answer followed",
    "tool_loop": "get_status was called 5 times with the same arguments; the limit is 3",
}


def seed_incident(data_dir, runs_an_hour=60):
    """Release v2 of `ops-agent` takes 60% of production, and fails `approval_first` in 70% of its runs."""
    chance, now = random.Random(1), time.time()
    released = (now // 3600 - HOURS_SINCE_RELEASE) * 3600
    scores = []
    for number in range(24 * runs_an_hour):
        ended = now - number * 3600 / runs_an_hour - 60
        is_new = ended >= released and chance.random() < 0.6
        dimensions = {"environment": "prod", "release": "v2" if is_new else "v1", "model": "small-model"}
        ops = _subject("ops-agent", ended, dimensions)
        support = _subject("support-agent", ended, dimensions | {"release": "2026.4"})
        rule = ("missing_prerequisite", 0.7) if is_new else ("argument_limit", 0.03)
        for subject, name, version, (reason, failing) in (
            (ops, "approval_first", "em-005@1", rule),
            (ops, "outcome", "em-003@1", ("run_failed", 0.02)),
            (support, "tool_loop", "em-004@1", ("tool_loop", 0.05)),
        ):
            failed = (Label.FAIL, 0.0, _EXPLANATIONS[reason], reason)
            verdict = failed if chance.random() < failing else (Label.PASS, 1.0, "", None)
            scores.append(Score(subject, name, version, *verdict, {}))
    data_dir.mkdir(exist_ok=True)
    with closing(Ledger(data_dir, time)) as ledger:
        ledger.commit(Entry(scores), [])
    return scores


def _subject(agent, ended, dimensions):
    return Subject(new_id(16).hex(), new_id().hex(), agent, "", "", b"", int(ended * 1e9), "", dimensions=dimensions)
