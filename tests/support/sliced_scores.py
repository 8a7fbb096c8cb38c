"""Scores of runs with dimensions, put straight into a ledger."""

from support.telemetry import new_id
from tracescore.core.score import Label, Score, Subject
from tracescore.store.ledger import Entry


def sliced(ended_at, passed, failed=0, *, skipped=0, agent="ops", conversation="", score=None, **dimensions):
    """One run for each score. `score` holds other fields of the scores."""
    labels = [Label.PASS] * passed + [Label.FAIL] * failed + [Label.SKIP] * skipped
    return [
        Score(
            Subject(
                new_id(16).hex(), new_id().hex(), agent, "", "", b"", int(ended_at * 1e9), "", conversation, dimensions
            ),
            *(
                "outcome",
                "em-1@1",
                label,
                float(label is Label.PASS),
                "why",
                None if label is Label.PASS else "odd",
                {},
            ),
        )._replace(**score or {})
        for label in labels
    ]


def commit(ledger, *groups):
    return ledger.commit(Entry([score for group in groups for score in group]), []).scores
