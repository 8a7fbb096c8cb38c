"""Applying a manifest to a run. The service, the command line and the gate all score through here."""

import math
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from tracescore.common.text import storable
from tracescore.core.run import Cause, Run
from tracescore.core.score import DECIDED, MAX_DETAILS, MAX_EXPLANATION, MAX_NAME, Label, Score, Subject, Verdict
from tracescore.scorers.base import Lane
from tracescore.scorers.manifests.manifest import Manifest
from tracescore.scorers.manifests.measurement import Measurement

_CUT_SHORT = {
    Cause.EVICTED: "the buffer was full, so the run was closed before it ended",
    Cause.TOO_LARGE: "the run is over the limit of 100,000 spans or 256 MiB",
}


@dataclass(slots=True)
class Scoring:
    subject: Subject
    scores: list[Score] = field(default_factory=list)
    deferred: list[Measurement] = field(default_factory=list)
    """Measurements that apply, but must run in another lane."""


def score_inline(run: Run, manifest: Manifest, *, sampling: bool = True) -> Scoring:
    """Give every score that needs no waiting, and list the measurements that do."""
    scoring, failed = Scoring(Subject.of(run)), set[str]()
    for measurement in manifest.measurements:
        if sampling and not measurement.samples(run.trace_id):
            continue
        try:
            if measurement.header.only_if and not measurement.header.only_if.holds(run, failed):
                continue
            verdict = _inline_verdict(run, measurement)
        except Exception as error:  # noqa: BLE001 - it costs only this score
            verdict = _raised(error)
        if verdict is None:
            scoring.deferred.append(measurement)
            continue
        scoring.scores.append(to_score(scoring.subject, measurement, verdict))
        if verdict.label is Label.FAIL:
            failed.add(measurement.name)
    return scoring


def guarded(measurement: Measurement, run: Run, score: Callable[[Run], Verdict]) -> Verdict:
    """Whatever the scorer does, the result is a well-formed verdict, and missing spans never become a pass."""
    try:
        verdict = score(run)
    except Exception as error:  # noqa: BLE001 - it costs only this score
        return _raised(error)
    if not _well_formed(verdict):
        return Verdict.errored("the scorer did not return a Verdict with a value from 0 to 1", reason="bad_verdict")
    if verdict.label is Label.PASS and run.incomplete and measurement.scorer and measurement.scorer.needs_every_call:
        why = "some of the run's spans never arrived, so a pass cannot be given"
        return Verdict(Label.SKIP, why, reason="incomplete", details=verdict.details)
    return verdict


def to_score(subject: Subject, measurement: Measurement, verdict: Verdict) -> Score:
    """Within the limits of what is stored."""
    details = {
        storable(key, MAX_NAME): storable(value, MAX_NAME) if isinstance(value, str) else value
        for key, value in islice(verdict.details.items(), MAX_DETAILS)
    }
    return Score(
        subject,
        measurement.name,
        measurement.version,
        verdict.label,
        float(verdict.value) if verdict.label in DECIDED else 0.0,
        storable(verdict.explanation, MAX_EXPLANATION),
        storable(verdict.reason, MAX_NAME) if verdict.reason else None,
        details,
        measurement.kind,
    )


def _inline_verdict(run: Run, measurement: Measurement) -> Verdict | None:
    if run.cause in _CUT_SHORT:
        return Verdict.skipped(_CUT_SHORT[run.cause], reason=run.cause.value)
    if run.root is None:
        return Verdict.skipped("the run's root span never arrived", reason="no_root")
    if measurement.scorer is None:
        return Verdict.skipped(f"this release has no scorer '{measurement.header.scorer}'", reason="unknown_scorer")
    if measurement.scorer.lane is Lane.INLINE:
        return guarded(measurement, run, measurement.scorer.score)
    return measurement.scorer.skip_early(run)


def _raised(error: Exception) -> Verdict:
    # The error's message could quote the run's content or a key, so only its kind and place are given.
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}:{frame.lineno}"
    return Verdict.errored(f"the scorer raised {type(error).__name__} at {place}", reason="scorer_raised")


def _well_formed(verdict: object) -> bool:
    return (
        isinstance(verdict, Verdict)
        and isinstance(verdict.label, Label)
        and isinstance(verdict.explanation, str)
        and isinstance(verdict.reason, str | None)
        and isinstance(verdict.value, int | float)
        and 0 <= verdict.value <= 1
        and isinstance(verdict.details, dict)
        and all(isinstance(key, str) and _storable_detail(value) for key, value in verdict.details.items())
    )


def _storable_detail(value: object) -> bool:
    return isinstance(value, str) or (isinstance(value, int | float) and abs(value) < 2**63 and math.isfinite(value))
