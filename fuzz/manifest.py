"""A manifest is refused with a `UserError`, or it scores a run without an `error`."""

import datetime
from pathlib import Path

import yaml
from mutation import ODD, mutated
from samples import FIXTURES, REPOSITORY
from verdicts import check_scores

from tracescore.common.errors import UserError
from tracescore.receiver.files import read_runs
from tracescore.scorers.manifests import measurement
from tracescore.scorers.manifests.manifest_set import Manifests

# No input may name code to import. Loading reads no other file: a judge's key is read only when it is called.
measurement.find_custom = lambda name, folder: None

RUN = next(read_runs([FIXTURES / "frameworks" / "pydantic-ai.jsonl.gz"], (), print))
_YAML_VALUES = [b"\xff", {"a"}, datetime.date(2026, 1, 1), {datetime.date(2026, 1, 1): 1}, "~nobody-at-all/key"]
_WITH_JUDGES = b"""
agent: ops-agent
root: {name: "invoke_agent *", attributes: {a: 1}}
judge: &judge {base_url: "http://127.0.0.1:9/v1", model: m, api_key_file: key, timeout: 5s, daily_tokens: 9}
measurements:
  - {id: a, version: 1, scorer: outcome}
  - {id: b, version: 1, scorer: groundedness, threshold: 4, only_if: {failed: [outcome], captured: [input]}}
  - {id: c, version: 1, scorer: llm_judge, rubric: Polite, reasons: [rude], judge: {<<: *judge, model: n}}
  - {id: d, version: 1, scorer: of_a_later_release, option: {a: [1]}}
"""


def seeds():
    yield _WITH_JUDGES
    yield from (path.read_bytes() for path in sorted(REPOSITORY.glob("examples/manifests/*.yaml")))
    for entry in yaml.safe_load(Path(__file__).with_name("every_scorer.yaml").read_bytes())["measurements"]:
        yield yaml.safe_dump({"agent": "*", "measurements": [entry]}).encode()


def mutate(data, rng):
    if data.count(b"*") > 20:  # Aliases could expand without bound.
        return None
    try:
        document = mutated(yaml.load(data, yaml.CSafeLoader), rng, [*ODD, *_YAML_VALUES * 2])
        return yaml.safe_dump(document, sort_keys=False).encode()
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError, OverflowError, RecursionError):
        return None


def check(data):
    try:
        manifests = Manifests.parse({Path("manifest.yaml"): data})
    except UserError as refusal:
        str(refusal).encode()
        return
    "".join(manifests.warnings()).encode()
    [manifest] = manifests
    for each in manifest.measurements:
        assert measurement.Measurement.from_definition(each.definition).digest == each.digest
    # Work for a worker process may rightly take longer than any limit.
    check_scores(RUN, manifest, isolated=False)
