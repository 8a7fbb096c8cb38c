"""Runs one target under atheris.

A target is a module with `seeds()`, `mutate(data, rng)` and `check(data)`, which raises if the product is at fault.
"""

import importlib
import random
import sys
import traceback
from pathlib import Path

import atheris

MAX_BYTES = 100_000


def main(name, folder, seconds):
    with atheris.instrument_imports(include=["tracescore"]):
        target = importlib.import_module(name)
    corpus = folder / "corpus"
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(seed for seed in target.seeds() if len(seed) <= MAX_BYTES):
        (corpus / f"seed-{number}").write_bytes(seed)

    def check(data):
        try:
            target.check(data)
        except Exception as error:  # noqa: BLE001 - kept, so that one fault does not hide the next
            keep(error, data, folder)

    def mutate(data, max_size, seed):
        rng = random.Random(seed)
        if rng.random() < 0.9 and (changed := target.mutate(data, rng)) and len(changed) <= max_size:
            return changed
        return atheris.Mutate(data, max_size)

    limits = [f"-max_total_time={seconds}", f"-max_len={MAX_BYTES}", "-len_control=0", "-timeout=10"]
    output = ["-print_final_stats=1", f"-artifact_prefix={folder}/finding-"]
    atheris.Setup([name, str(corpus), *limits, *output], check, custom_mutator=mutate)
    atheris.Fuzz()


def keep(error, data, folder):
    frame = traceback.extract_tb(error.__traceback__)[-1]
    path = folder / f"finding-{type(error).__name__}-{Path(frame.filename).stem}-{frame.lineno}"
    if not path.exists():
        path.write_bytes(data)
        print(path, file=sys.stderr)
        traceback.print_exception(error, limit=-12)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
