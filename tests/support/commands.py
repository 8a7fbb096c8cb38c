"""Running `tracescore` commands and manifests inside the test process."""

import json
from pathlib import Path

import yaml
from click.testing import CliRunner

from tracescore.cli.main import main
from tracescore.common.yaml_file import YamlFile
from tracescore.scorers.engine.evaluation import evaluate, to_score
from tracescore.scorers.engine.scoring import score_inline
from tracescore.scorers.manifests.manifest import Manifest


def tracescore(*arguments, env=None):
    """The result has `exit_code`, `stdout` and `stderr`. A traceback fails the test."""
    return CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def manifest_of(*measurements, **keys):
    entries = [{"id": f"em-{number}", "version": 1} | entry for number, entry in enumerate(measurements, 1)]
    content = yaml.safe_dump({"agent": "*", "measurements": entries} | keys)
    return Manifest.parse(YamlFile(Path("manifest.yaml"), content.encode()))


def score_with(scorer, run, **options):
    """The score that one scorer gives, run in this process whatever its lane."""
    scoring = score_inline(run, manifest_of({"scorer": scorer} | options))
    later = [to_score(scoring.subject, each, evaluate(each.scorer, run)) for each in scoring.deferred]
    [score] = scoring.scores + later
    return score
