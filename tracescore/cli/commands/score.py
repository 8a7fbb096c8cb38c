"""`tracescore score`."""

import json
from collections import Counter
from pathlib import Path

import click

from tracescore.cli.shared import SCORE_HEADING, files_argument, manifests_option, score_line, warn
from tracescore.core.score import Label
from tracescore.receiver.files import read_runs
from tracescore.scorers.manifests import Manifests
from tracescore.scorers.scoring import guarded, score_at_once, to_score


@click.command("score")
@files_argument
@manifests_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON row a line instead of a table.")
def command(files: tuple[Path, ...], manifests: Path | None, as_json: bool) -> None:
    """Score the runs in OTLP JSON files. Nothing is stored or exported."""
    loaded = Manifests.load(manifests)
    labels: Counter[Label] = Counter()
    for run in read_runs(files, loaded.selectors, warn):
        if manifest := loaded.for_run(run):
            scoring = score_at_once(run, manifest)
            later = [
                to_score(scoring.subject, m, guarded(m, run, m.scorer.score)) for m in scoring.deferred if m.scorer
            ]
            for score in scoring.scores + later:
                if not labels and not as_json:
                    click.echo(SCORE_HEADING)
                labels[score.label] += 1
                click.echo(json.dumps(score.row()) if as_json else score_line(score))
