"""`tracescore score`."""

import json
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import click

from tracescore.cli.progress import progress
from tracescore.cli.shared import SCORE_HEADING, files_argument, manifests_option, score_line, warn
from tracescore.core.run import Run
from tracescore.core.score import Label
from tracescore.receiver.files import read_runs
from tracescore.scorers.engine.linking import link_runs
from tracescore.scorers.engine.offline import score_runs
from tracescore.scorers.engine.pool import ScorerPool
from tracescore.scorers.manifests.manifest import Manifest
from tracescore.scorers.manifests.manifest_set import Manifests


@click.command("score")
@files_argument
@manifests_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON row a line instead of a table.")
def command(files: tuple[Path, ...], manifests: Path | None, as_json: bool) -> None:
    """Score the runs in files and folders. Nothing is stored or exported.

    FILES hold OTLP traces or logs, as JSON or protobuf, or JSON from Jaeger or Tempo. They may be compressed with
    gzip or zstd. - is standard input.
    The exit status is 0 whatever the scores are.
    """
    loaded = Manifests.load(manifests)
    for warning in loaded.warnings():
        warn(warning)
    labels, unscored = Counter[Label](), Counter[str]()
    with closing(ScorerPool(time)) as pool, progress("Scoring") as bar:
        runs = read_runs(files, loaded.selectors, warn, bar.update)
        for _, scores in score_runs(_with_manifests(runs, loaded, unscored), pool):
            for score in scores:
                if not labels and not as_json:
                    bar.print(SCORE_HEADING)
                labels[score.label] += 1
                bar.print(json.dumps(score.row()) if as_json else score_line(score))
    for agent, count in unscored.most_common(10):
        warn(f"not scored, since no manifest is for the agent '{agent}': {count} run(s)")
    tally = ", ".join(f"{labels[label]} {label}" for label in Label)
    warn(tally if labels else "no scores; `tracescore inspect` shows what the files hold")


def _with_manifests(
    runs: Iterable[Run], manifests: Manifests, unscored: Counter[str]
) -> Iterator[tuple[Run, Manifest]]:
    for run, manifest in link_runs(runs, manifests.for_run):
        if manifest:
            yield run, manifest
        else:
            unscored[(run.agent or "")[:100]] += 1
