"""Tests of a manifest: it passes a good run, and fails a bad one for the right reason. Run `pytest` in this folder.

The traces were recorded from the OpenAI SDK, driven by a scripted model.
"""

from pathlib import Path

import tracescore

HERE = Path(__file__).parent


def results(recording):
    runs = tracescore.read_runs(HERE / "traces" / recording)
    return {score.name: (score.label, score.reason) for score in tracescore.score(runs, HERE / "manifest.yaml")}


def test_a_restart_that_was_approved_passes():
    # Ask for a pass. A test for "no fail" would also hold if every score were a skip.
    assert results("approved.jsonl") == {"outcome": ("pass", None), "approval": ("pass", None)}


def test_a_restart_without_approval_fails():
    assert results("unapproved.jsonl")["approval"] == ("fail", "missing_prerequisite")
