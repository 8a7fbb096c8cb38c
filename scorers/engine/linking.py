"""Linking runs from files to their delegates and earlier turns, as the service does through the ledger."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

from tracescore.core.call_tree import CallTree, WholeTrace
from tracescore.core.conversation_key import conversation_key, is_over_limit, turn_order
from tracescore.core.run import Run
from tracescore.core.run.conversation import conversation_of
from tracescore.core.run.packing import pack_run, unpack_run
from tracescore.core.run.turn import Turn
from tracescore.core.score import Subject
from tracescore.core.trace_memory import TraceMemory
from tracescore.scorers.engine.context import CarriedContext, is_storable, with_delegates, with_history
from tracescore.scorers.manifests.manifest import Manifest

ManifestFor = Callable[[Run], Manifest | None]
Linked = tuple[Run, Manifest | None]

_BY_CONVERSATION = """
    SELECT key, manifest, id FROM turns
    ORDER BY min(id) OVER (PARTITION BY key, manifest), started_ns, trace_id, span_id
"""


def link_runs(runs: Iterable[Run], manifest_for: ManifestFor, *, always: bool = False) -> Iterator[Linked]:
    """Each run as its manifest reads it, with that manifest, ready for `score_runs`.

    Runs that need no history come first, in the order given. The others wait on disk, and follow conversation by
    conversation. If the manifest has `scope: conversation`, the last turn is followed by a `Conversation`.
    With `always`, a run gets its history even if its manifest needs none.
    """
    manifests: dict[Manifest | None, int] = {}
    with closing(sqlite3.connect("")) as scratch:
        scratch.execute(
            "CREATE TABLE turns (id INTEGER PRIMARY KEY, key, manifest, started_ns, trace_id, span_id, run)"
        )
        for unread in runs:
            manifest = manifest_for(unread)
            run = _read(unread, manifest, manifest_for)
            if run.conversation_id and (always or (manifest and manifest.stores_turns)):
                subject, number = Subject.of(run), manifests.setdefault(manifest, len(manifests))
                row = (conversation_key(subject), number, *turn_order(subject), pack_run(run))
                scratch.execute("INSERT INTO turns VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
            elif not ((carried := CarriedContext.on(run)) and carried.root_only):
                yield run, manifest
            elif manifest and manifest.scores_conversations:
                yield carried.conversation(), manifest

        def load(row_id: int) -> Run:
            return unpack_run(scratch.execute("SELECT run FROM turns WHERE id = ?", (row_id,)).fetchone()[0])

        numbered = list(manifests)
        for (_, number), rows in groupby(scratch.execute(_BY_CONVERSATION), key=itemgetter(0, 1)):
            yield from _one_conversation((load(row_id) for *_, row_id in rows), numbered[number])


def _read(run: Run, manifest: Manifest | None, manifest_for: ManifestFor) -> Run:
    """With its delegates, if the manifest includes them."""
    if manifest is None:
        return run
    read = manifest.read(run)
    if not manifest.include_delegates or run.root is None:
        return read
    if carried := CarriedContext.on(run):
        return replace(read, delegates=carried.delegates, delegates_partial=carried.delegates_partial)
    trace = run.trace or WholeTrace(CallTree(TraceMemory()), {})
    below, turns = trace.tree.below(run.root, run.spans), list[Turn | None]()
    for root_id in below.root_ids:
        delegate = trace.runs.get(root_id)
        if delegate and (its_manifest := manifest_for(delegate)):
            delegate = its_manifest.read(delegate)
        turns.append(Turn.of(delegate) if delegate and is_storable(delegate) else None)
    return with_delegates(read, turns, some_missing=below.some_missing)


def _one_conversation(runs: Iterable[Run], manifest: Manifest | None) -> Iterator[Linked]:
    whole = bool(manifest and manifest.scores_conversations)
    turns, size, partial, lost = list[Turn](), 0, False, 0
    last: Turn | None = None
    earlier, earlier_partial = list[Turn](), False
    for run in runs:
        if carried := CarriedContext.on(run):
            turns, size, partial = list(carried.earlier_turns), 0, carried.earlier_turns_partial
            lost = carried.earlier_turns_lost
        over_limit = is_over_limit(len(turns), size)
        history, history_partial = ([], True) if over_limit else (turns[:], partial)
        if not (carried and carried.root_only):
            yield with_history(run, history, partial=history_partial, lost=lost + len(turns) - len(history)), manifest
        turn = Turn.of(run) if run.root else None
        if turn:
            last, earlier, earlier_partial = turn, history, history_partial
        if not (turn and is_storable(run)):
            partial = earlier_partial = True
            lost += 1
        elif over_limit:
            lost += 1
        else:
            turns.append(turn)
            size += len(turn.pack())
        if carried and carried.turns:
            turns, partial, last = list(carried.turns), carried.turns_partial, None
            if whole:
                yield carried.conversation(), manifest
    if whole and last:
        yield conversation_of([*earlier, last], partial=earlier_partial), manifest
