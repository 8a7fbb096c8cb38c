"""A kept run's earlier turns and delegates, for a manifest other than the one that it was kept under.

Kept runs are not linked to each other as those of a file are: they are a sample, with most turns left out.
"""

from dataclasses import replace

from tracescore.core.otlp.span import Role
from tracescore.core.run import Run, Turn
from tracescore.core.run.conversation import Conversation, conversation_of
from tracescore.scorers.manifests.manifest import Manifest


def as_read_by(manifest: Manifest, kept: Run) -> Run:
    """What this manifest needs, and the service did not store, is marked as missing."""
    run = manifest.read(kept)
    if run.conversation_id != kept.conversation_id:
        run = replace(run, earlier_turns=(), earlier_turns_partial=bool(run.conversation_id))
    if not manifest.include_delegates:
        return replace(run, delegates=(), delegates_partial=False)
    # Having no delegates looks the same as not having been asked for them.
    may_delegate = any(
        span.role is Role.TOOL or (span.is_outbound and span.role is not Role.MODEL) for span in run.spans
    )
    return replace(run, delegates_partial=True) if may_delegate and not run.delegates else run


def conversation_ending_with(run: Run, kept: Conversation | None, *, late: bool) -> Conversation:
    """The one that was kept with the run, or else one made of the run and its earlier turns."""
    if kept and kept.conversation_id == run.conversation_id:
        return conversation_of(kept.turns, partial=kept.turns_partial or late)
    return conversation_of([*run.earlier_turns, Turn.of(run)], partial=run.earlier_turns_partial)
