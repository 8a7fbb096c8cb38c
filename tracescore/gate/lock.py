"""`gate.lock`: digests of every input to a decision, and of the content that each label has had."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from tracescore.common.errors import UserError
from tracescore.common.text import printable
from tracescore.core.conventions import CONVENTIONS_VERSION
from tracescore.gate.inputs import Gate

FILE_NAME = "gate.lock"

_LABEL_KEYS = ("release", "evaluator_config", "anchor_set")
_PART_NAMES = {
    "policy": "thresholds (critical, repeats or budget)",
    "judge_settings": "judge settings",
    "data_mapping": "data mapping",
}


class Bundle(BaseModel):
    """One pinned thing (a release, an evaluator or the anchor set): its labels, and a digest of each part."""

    labels: dict[str, str]
    digests: dict[str, str]

    @property
    def identity(self) -> str:
        """The label that must change whenever the content does."""
        return next((f"{key} '{self.labels[key]}'" for key in _LABEL_KEYS if key in self.labels), "")


class Lock(BaseModel):
    """The content of `gate.lock`."""

    format_version: Literal[1] = 1
    digest: str
    """Of `bundles`. A review names it, and so expires when anything that it was given for changes."""
    bundles: dict[str, Bundle]
    history: dict[str, dict[str, str]]
    """Digests by label, so that a label keeps its meaning when a candidate becomes the baseline, or comes back."""
    conventions_version: int = 1
    """How tracescore read spans at the pin. No digest covers it: an upgrade is not the user's change of evaluator."""

    @property
    def reading_has_changed(self) -> bool:
        return self.conventions_version != CONVENTIONS_VERSION


def pin(gate: Gate) -> Lock:
    path, bundles = lock_path(gate), _bundles(gate)
    old = _read(path) if path.exists() else Lock(digest="", bundles={}, history={})
    history = dict(old.history)
    problems = []
    for role, bundle in bundles.items():
        known = history.get(bundle.identity, {})
        changed = {part for part, digest in bundle.digests.items() if known.get(part, digest) != digest}
        if role in old.bundles and old.bundles[role].identity == bundle.identity:
            changed |= old.bundles[role].digests.keys() - bundle.digests.keys()
        if changed:
            problems.append(f"{role}: its {_in_words(changed)} changed under the {bundle.identity}")
        history[bundle.identity] = known | bundle.digests
    if problems:
        raise UserError(printable(f"{'; '.join(problems)}. A label keeps one meaning, so give a new one"))
    digest = _digest_of_bundles(bundles)
    lock = Lock(digest=digest, bundles=bundles, history=history, conventions_version=CONVENTIONS_VERSION)
    try:
        path.write_text(lock.model_dump_json(indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    return lock


def verified_lock(gate: Gate) -> Lock:
    path = lock_path(gate)
    if not path.exists():
        raise UserError(f"{path} is missing; write it with `tracescore gate pin {gate.path}`")
    lock, bundles = _read(path), _bundles(gate)
    stale = list(_differences(lock, bundles))
    if stale or lock.digest != _digest_of_bundles(bundles):
        what = "; ".join(stale) or "it was edited"
        raise UserError(printable(f"{path} is stale: {what}. Undo that, or run `tracescore gate pin {gate.path}`"))
    return lock


def reading_note(lock: Lock) -> str:
    """What to tell the user when `lock.reading_has_changed`."""
    return (
        f"tracescore's reading of spans has changed since the pin (version {lock.conventions_version} then, "
        f"{CONVENTIONS_VERSION} now), so verdicts may differ from earlier ones. Both evaluators read spans the new "
        "way, and the anchors test that. `tracescore gate pin` records the new version, and needs no new label."
    )


def lock_path(gate: Gate) -> Path:
    return gate.path.with_name(FILE_NAME)


def _bundles(gate: Gate) -> dict[str, Bundle]:
    settings, anchor_set, bundles = gate.settings, gate.anchor_set, dict[str, Bundle]()
    for source, release in gate.releases.items():
        digests = {"outputs": gate.outputs["cases", source].digest}
        if release.holdout:
            digests["holdout"] = gate.outputs["holdout", source].digest
        bundles[source] = Bundle(labels=release.labels, digests=digests)
    for side, evaluator in gate.evaluators.items():
        parts = evaluator.parts(settings.case_attribute)
        if side == "current":
            parts["policy"] = [sorted(set(settings.critical)), settings.repeats, float(settings.budget)]
        digests = {part: _digest(content) for part, content in parts.items()}
        bundles[f"{side}_evaluator"] = Bundle(labels=evaluator.labels, digests=digests)
    digests = {
        "outputs": gate.outputs["anchors", "anchor"].digest,
        "cases": _digest({anchor.id: anchor.model_dump(exclude_defaults=True) for anchor in anchor_set.cases}),
        "adjudication": _digest(anchor_set.adjudication.model_dump(mode="json")),
    }
    return bundles | {"anchors": Bundle(labels={"anchor_set": anchor_set.anchor_set}, digests=digests)}


def _differences(lock: Lock, bundles: dict[str, Bundle]) -> Iterator[str]:
    for role, bundle in bundles.items():
        old = lock.bundles.get(role, Bundle(labels={}, digests={}))
        then, now = old.labels | old.digests, bundle.labels | bundle.digests
        if changed := {key for key in then | now if then.get(key) != now.get(key)}:
            yield f"{role}: its {_in_words(changed)} changed"


def _read(path: Path) -> Lock:
    try:
        return Lock.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except ValidationError as error:
        if error.errors()[0]["loc"] == ("format_version",):
            raise UserError(f"{path} was written by a newer release of tracescore; upgrade this one") from None
        raise UserError(f"{path} is damaged, perhaps by a merge; restore it from version control") from None


def _in_words(parts: set[str]) -> str:
    return " and ".join(sorted(_PART_NAMES.get(part, part) for part in parts))


def _digest_of_bundles(bundles: dict[str, Bundle]) -> str:
    return _digest({role: bundle.model_dump() for role, bundle in bundles.items()})


def _digest(content: object) -> str:
    return f"sha256:{hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()}"
