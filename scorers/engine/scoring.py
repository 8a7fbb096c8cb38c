"""Applying a manifest to a run. The service, the command line and the gate all score through here."""

from dataclasses import dataclass, field

from tracescore.core.run import Cause, Run
from tracescore.core.score import Label, Score, Subject, Verdict
from tracescore.scorers.engine.evaluation import evaluate, raised, to_score
from tracescore.scorers.manifests.manifest import Manifest
from tracescore.scorers.manifests.measurement import Measurement

_CUT_SHORT = {
    Cause.EVICTED: "the buffer was full, so the run was closed before it ended",
    Cause.TOO_LARGE: "the run is over the limit of 100,000 spans or 256 MiB",
}


@dataclass(slots=True)
class Scoring:
    """The scores that a run has so far, and those still to come."""

    run: Run
    """As the manifest has it read."""
    subject: Subject
    scores: list[Score] = field(default_factory=list)
    deferred: list[Measurement] = field(default_factory=list)
    """Measurements that apply, but must wait for a worker or a judge."""


def score_inline(run: Run, manifest: Manifest, *, sampling: bool = True) -> Scoring:
    """Give every score that needs no waiting, and list the measurements that do."""
    run = manifest.read(run)
    scoring, failed = Scoring(run, Subject.of(run)), set[str]()
    for measurement in manifest.measurements:
        if sampling and not measurement.samples(run.trace_id):
            continue
        try:
            if measurement.header.only_if and not measurement.header.only_if.holds(run, failed):
                continue
            verdict = _inline_verdict(run, measurement)
        except Exception as error:  # noqa: BLE001 - it costs only this score
            verdict = raised(error)
        if verdict is None:
            scoring.deferred.append(measurement)
            continue
        scoring.scores.append(to_score(scoring.subject, measurement, verdict))
        if verdict.label is Label.FAIL:
            failed.add(measurement.name)
    return scoring


def _inline_verdict(run: Run, measurement: Measurement) -> Verdict | None:
    """None if the measurement must be deferred."""
    if run.cause in _CUT_SHORT:
        return Verdict.skipped(_CUT_SHORT[run.cause], reason=run.cause.value)
    if run.root is None:
        return Verdict.skipped("the run's root span never arrived", reason="no_root")
    if measurement.scorer is None:
        return Verdict.skipped(f"this release has no scorer '{measurement.header.scorer}'", reason="unknown_scorer")
    if measurement.is_inline:
        return evaluate(measurement.scorer, run)
    skip = measurement.scorer.skip_early(run)
    return None if skip is None else evaluate(measurement.scorer, run, lambda _: skip)
