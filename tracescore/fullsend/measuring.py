"""Scoring one telemetry file into a folder, less what the folder holds already."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import structlog

from tracescore.core.run import Run
from tracescore.core.score import RunKey, Score
from tracescore.fullsend.results_folder import ResultsFolder, Slot, record
from tracescore.receiver.files import read_traces, runs_in
from tracescore.scorers.engine.linking import link_runs
from tracescore.scorers.engine.offline import score_runs
from tracescore.scorers.engine.pool import ScorerPool
from tracescore.scorers.manifests.manifest import Manifest
from tracescore.scorers.manifests.manifest_set import Manifests

log = structlog.get_logger()


def measure(telemetry: Path, manifests: Manifests, folder: Path, pool: ScorerPool) -> list[Score]:
    """Returns the scores whose rows it wrote."""
    earlier, slots = ResultsFolder(folder), list[Slot]()

    def work() -> Iterator[tuple[Run, Manifest]]:
        firsts: set[RunKey] = set()
        for run, manifest in link_runs(_runs(telemetry, manifests, firsts), manifests.for_run):
            if manifest is None:
                continue
            first = (run.trace_id, run.span_id) in firsts
            own = {
                each: Slot(run.trace_id, each.name, each.version, run.span_id, first) for each in manifest.measurements
            }
            slots.extend(own.values())
            # A judge is not paid twice. Inline measurements are repeated, since an `only_if` may depend on them.
            wanted = tuple(each for each, slot in own.items() if each.is_inline or not earlier.holds(slot))
            yield run, replace(manifest, measurements=wanted)

    scores = {score.key: score for _, scores in score_runs(work(), pool) for score in scores}
    return record(folder, {slot: scores.get((slot.trace_id, slot.span_id, slot.name, slot.version)) for slot in slots})


def _runs(telemetry: Path, manifests: Manifests, firsts: set[RunKey]) -> Iterator[Run]:
    """Each run that has a manifest. One that is the first of its trace is added to `firsts`."""
    unscored = Counter[str]()
    for trace_id, records in read_traces([telemetry], log.warning):
        for place, run in enumerate(sorted(runs_in(trace_id, records, manifests.selectors), key=_start_order)):
            if place == 0:
                firsts.add((run.trace_id, run.span_id))
            if manifests.for_run(run):
                yield run
            else:
                unscored[(run.agent or "")[:100]] += 1
    for agent, count in unscored.most_common(10):
        log.info("not scored, since the manifest is for another agent", agent=agent, runs=count)


def _start_order(run: Run) -> tuple[bool, int, str]:
    return run.root is None, run.root.start_ns if run.root else 0, run.span_id
