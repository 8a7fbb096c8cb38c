"""How many failed tasks the built-in manifest finds in a folder of conversations. docs/checks.md gives the format."""

import argparse
import gzip
import json
import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.progress import track

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.dialogues import dialogue_traces
from tracescore.core.score import Label, Score
from tracescore.scorers.engine.scoring import score_inline
from tracescore.scorers.manifests.manifest_set import Manifests

CHECKS = ("tool_errors", "invented_id", "answer", "leak")


def failures(conversation: dict, context: dict, manifests: Manifests, in_turns: bool) -> Iterator[tuple[int, Score]]:
    """Each failing score, with the number of its turn."""
    options = {"system": context["system"], "tools": context["tools"], "crashed": conversation.get("crashed", False)}
    for turn, trace in enumerate(dialogue_traces(conversation["messages"], in_turns=in_turns, **options), 1):
        run = trace.run()
        scores = score_inline(run, manifests.for_run(run)).scores
        yield from ((turn, score) for score in scores if score.label is Label.FAIL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds conversations.jsonl.gz and contexts.json.gz")
    parser.add_argument("--whole", action="store_true", help="score each conversation as one run, not a run a turn")
    parser.add_argument("--sample", type=int, default=0, help="list this many of the four checks' hits, to be read")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    contexts = json.loads(gzip.decompress((options.folder / "contexts.json.gz").read_bytes()))
    lines = gzip.decompress((options.folder / "conversations.jsonl.gz").read_bytes()).splitlines()
    conversations, manifests = [json.loads(line) for line in lines], Manifests.load(None)

    flagged, hits = defaultdict(set), []
    for each in track(conversations, "Scoring", console=Console(stderr=True), transient=True):
        for turn, score in failures(each, contexts[each["set"]], manifests, not options.whole):
            flagged[score.name].add(each["id"])
            if score.name in CHECKS:
                hits.append(f"{each['id']} turn {turn} {score.name}: {score.explanation}")

    failed = {each["id"] for each in conversations if each["failed"]}
    print(f"{len(conversations):,} conversations, of which {len(failed):,} failed their task; {len(hits):,} hits")
    print(f"{'':<14}{'flagged':>8}{'recall':>8}{'precision':>11}")
    for name, found in [*sorted(flagged.items()), ("any", set().union(*flagged.values()))]:
        right = len(found & failed)
        print(f"{name:<14}{len(found):>8}{right / max(len(failed), 1):>8.1%}{right / max(len(found), 1):>11.2f}")
    for hit in random.Random(options.seed).sample(hits, min(options.sample, len(hits))):
        print(hit)


if __name__ == "__main__":
    main()
