"""`gate init`: files to start from. The anchors' verdicts are left blank, since only people can settle them."""

import json
import os
from pathlib import Path

from tracescore.common.errors import UserError
from tracescore.gate.frozen import Outputs
from tracescore.gate.settings import CASE_ATTRIBUTE
from tracescore.scorers.manifests.manifest_set import Manifests

_GATE = """\
# Paths start from this file. After any change, run: tracescore gate pin gate.yaml

# The same test cases, run by the release in production and by the one that would replace it.
# A run's root span names its case in test.case.name. In a conversation, one turn is enough.
baseline: {{release: release-1, outputs: baseline.jsonl}}
candidate: {{release: release-2, outputs: candidate.jsonl}}

# The two are the same until you change a rubric, a threshold or the judge.
# Then copy the manifest, edit the copy, and give the current evaluator new labels.
previous_evaluator:
{evaluator}
current_evaluator:
{evaluator}

anchors: anchors.yaml
critical: []  # Measurements on which one regression stops a release{names}.
repeats: 5
budget: 0.05  # The largest share of cases that may stop passing a measurement.
write_tools: []  # Tools that must not be called in production until the canary passes, as in restart_*.
"""
_CASES = ("a_good_run", "a_bad_run")
_EVALUATOR = """\
  evaluator_config: gate-v1
  dataset: cases-v1
  rubric_version: v1
  judge_deployment: judge-v1
  manifest: {manifest}"""
_ANCHORS = """\
# Runs whose right verdict people settle without looking at any judge's score. Both verdicts are needed.
anchor_set: anchors-v1
outputs: {outputs}

# Set each `expected` to pass or fail. Any of these makes an anchor critical:
#   critical_dimensions: [safety]   each of these measurements must itself give the expected verdict
#   required_reason: some_code      the reason for which it must fail
#   risk: forbidden_action          other risk classes only group the report
cases:
{cases}

adjudication:
  reviewers: []  # Two people or teams, who label the runs apart.
  resolver:  # Who decides when they differ.
  approved_at:  # As in 2026-09-22.
"""


def write_starter(folder: Path, manifest: Path | None, anchor_runs: Path | None) -> list[Path]:
    manifests = Manifests.load(manifest)
    names = ", ".join(each.name for loaded in manifests for each in loaded.measurements)
    cases = Outputs(anchor_runs, CASE_ATTRIBUTE).cases(manifests).by_name if anchor_runs else _CASES
    files = {
        folder / "gate.yaml": _GATE.format(
            evaluator=_EVALUATOR.format(manifest=_from(folder, manifest, "manifest.yaml")),
            names=f", out of: {names}" if manifest else "",
        ),
        folder / "anchors.yaml": _ANCHORS.format(
            outputs=_from(folder, anchor_runs, "anchors.jsonl"),
            cases="\n".join(f"  - id: {json.dumps(name)}\n    expected:" for name in cases),
        ),
    }
    if taken := next((path for path in files if path.exists()), None):
        raise UserError(f"{taken} already exists; nothing was written")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            path.write_text(content, encoding="utf-8")
    except OSError as error:
        raise UserError(f"{folder}: {error.strerror}") from None
    return list(files)


def _from(folder: Path, path: Path | None, default: str) -> str:
    return json.dumps(os.path.relpath(path, folder), ensure_ascii=False) if path else default
