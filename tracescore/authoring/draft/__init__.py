"""Drafting a manifest from traffic: count what the runs do, propose measurements, and score the same runs by them."""

import pickle
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from tracescore.authoring.draft.proposals import propose
from tracescore.authoring.draft.text import Results, manifest_text
from tracescore.authoring.draft.traffic import Traffic
from tracescore.common.errors import UserError
from tracescore.core.run import Run
from tracescore.core.run.packing import pack_run, unpack_run
from tracescore.scorers.engine.linking import link_runs
from tracescore.scorers.engine.offline import score_runs
from tracescore.scorers.engine.pool import ScorerPool
from tracescore.scorers.manifests.manifest_set import Manifests


class Example(NamedTuple):
    """A run to learn from."""

    run: Run
    failed: bool | None = None
    """Whether a score of the service failed it. None for a run from a file."""


def draft_manifest(examples: Iterable[Example], pool: ScorerPool, progress: Callable[[int, int], None]) -> str:
    """The text of a manifest that fails none of these runs. Raises UserError if there is none to learn from."""
    traffic = Traffic()
    # The runs are needed twice. Standard input can be read only once, and a service goes on keeping and deleting.
    with tempfile.TemporaryFile() as spool:
        for run, failed in examples:
            if run.root:
                traffic.add(run, failed)
                pickle.dump(pack_run(run), spool)
        if not traffic.runs:
            raise UserError("there is no run to draft from; `tracescore inspect` shows what a file holds")
        proposals = propose(traffic)
        [manifest] = Manifests.parse({Path("draft.yaml"): manifest_text(traffic, proposals).encode()})
        results: Results = defaultdict(Counter)
        runs = _spooled(spool, traffic.runs, progress)
        # Kept runs are only some of their conversations' turns, and carry their own history.
        if traffic.failed_runs is None:
            runs = (run for run, _ in link_runs(runs, lambda _: manifest))
        for _, scores in score_runs(((run, manifest) for run in runs), pool):
            for score in scores:
                results[score.name][score.label, score.reason] += 1
    return manifest_text(traffic, proposals, results)


def _spooled(spool: IO[bytes], count: int, progress: Callable[[int, int], None]) -> Iterator[Run]:
    spool.seek(0)
    for done in range(count):
        progress(done, count)
        yield unpack_run(pickle.load(spool))
