"""Ready-made scores."""

from support.telemetry import EPOCH_NS, new_id
from tracescore.core.score import Label, Score, Subject


def a_score(label="pass", *, agent="ops-agent", convention="genai", rooted=True, **fields):
    subject = Subject(new_id(16).hex(), new_id().hex() if rooted else "", agent, "", convention, b"", EPOCH_NS, "")
    return Score(subject, "outcome", "em-003@1", Label(label), float(label == "pass"), "why", None, {})._replace(
        **fields
    )
