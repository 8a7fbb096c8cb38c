"""Telemetry from real libraries and bug reports, against its right reading."""

import json

import pytest

from support.commands import json_lines, tracescore
from support.telemetry import FIXTURES

CASES = {path.parent.name: json.loads(path.read_text()) for path in sorted(FIXTURES.glob("field/*/expected.json"))}


def output_of(command, case):
    folder = FIXTURES / "field" / case
    manifest = [flag for path in folder.glob("manifest.yaml") for flag in ("--manifests", path)]
    result = tracescore(command, "--json", *sorted(folder.glob("*.gz")), *manifest)
    assert result.exit_code == 0, result.stderr
    return json_lines(result.stdout)


def as_far_as(wanted, found):
    """The parts of `found` that `wanted` speaks of."""
    if isinstance(wanted, list) and len(wanted) == len(found):
        return list(map(as_far_as, wanted, found))
    if isinstance(wanted, dict) and "span_id" in found:
        found = found | {"failed": found.get("error") is not None, "model_calls": len(found.get("model_calls", ()))}
        return {key: as_far_as(value, found[key]) for key, value in wanted.items()}
    return round(found, 12) if isinstance(found, float) else found


@pytest.mark.parametrize("case", [case for case, expected in CASES.items() if "runs" in expected])
def test_runs(case):
    wanted = CASES[case]["runs"]

    assert as_far_as(wanted, output_of("inspect", case)) == wanted


@pytest.mark.parametrize("case", [case for case, expected in CASES.items() if "scores" in expected])
def test_scores(case):
    rows, wanted = output_of("score", case), CASES[case]["scores"]

    assert {name: [row["label"] for row in rows if row["name"] == name] for name in wanted} == wanted
