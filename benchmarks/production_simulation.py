"""Seeded simulations of `compare` and `changes`: python benchmarks/production_simulation.py [--trials N]"""

import argparse
import random
from collections import Counter
from statistics import median

from tracescore.analysis.comparison import Conclusion, Side, compare
from tracescore.analysis.design_effect import design_effect
from tracescore.analysis.falls import Cell, find_fall
from tracescore.core.tally import Tally

LOOKS = 300
CANDIDATE_RUNS, BASELINE_RUNS = 5, 20
"""Between two looks."""


class Traffic:
    """One measurement on one side. The turns of a conversation all pass or all fail."""

    def __init__(self, rate, runs, turns, rng):
        self._rate, self._conversations, self._turns, self._rng = rate, runs // turns, turns, rng
        self._passed = self._failed = 0

    def grown(self):
        passed = sum(self._rng.random() < self._rate for _ in range(self._conversations))
        self._passed, self._failed = self._passed + passed, self._failed + self._conversations - passed
        turns = self._turns
        effect = design_effect([(turns, 0, self._passed), (0, turns, self._failed)]) if turns > 1 else 1.0
        return Side(Tally(self._passed * turns, self._failed * turns), effect)


def rollout(rng, baseline, candidate, measurements=1, turns=1, until=(Conclusion.WORSE,)):
    """The first conclusion among `until`, and the candidate's runs by then."""
    sides = [
        (Traffic(baseline, BASELINE_RUNS, turns, rng), Traffic(candidate, CANDIDATE_RUNS, turns, rng))
        for _ in range(measurements)
    ]
    for look in range(1, LOOKS + 1):
        conclusion = compare([(old.grown(), new.grown()) for old, new in sides]).conclusion
        if conclusion in until:
            return conclusion, look * CANDIDATE_RUNS
    return Conclusion.UNDECIDED, float("inf")


def day(rng, cause):
    """Hourly cells of 170 runs and 20 tenants. From hour 18 on, a fifth of the runs are of a new release."""
    counts = Counter()
    for hour in range(24):
        for _ in range(170):
            tenant, late = rng.randrange(20), hour >= 18
            release = "v2" if late and rng.random() < 0.2 else "v1"
            hit = {"release": 0.3 * (release == "v2"), "tenant": 0.8 * (tenant == 7), "everywhere": 0.1}.get(cause, 0)
            usual = 0.85 if tenant == 0 else 0.96
            counts[hour, release, tenant, rng.random() < usual * (1 - hit * late)] += 1
    return [
        Cell(hour, {"release": release, "tenant": f"t{tenant}"}, Tally(count, 0) if passed else Tally(0, count))
        for (hour, release, tenant, passed), count in counts.items()
    ]


def suspects(rng, cause):
    fall = find_fall(day(rng, cause))
    return fall and [suspect.value for suspect in fall.suspects]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials, rng = range(parser.parse_args().trials), random.Random(1)

    def show(what, outcomes):
        print(f"{what}: {sum(outcomes) / len(trials):.1%}", flush=True)

    for name, options in (("", {}), (", five measurements", {"measurements": 5}), (", five like turns", {"turns": 5})):
        show(f"equal release called worse{name}", (rollout(rng, 0.9, 0.9, **options)[0] == "worse" for _ in trials))
    cleared = (Conclusion.NOT_WORSE,)
    for old, new in ((0.9, 0.85), (0.99, 0.94)):
        show(
            f"{new:.0%} cleared against {old:.0%}",
            (rollout(rng, old, new, until=cleared)[0] in cleared for _ in trials),
        )
    print("median runs to catch 80% against 90%:", median(rollout(rng, 0.9, 0.8)[1] for _ in trials))
    print("median runs to clear 90% against 90%:", median(rollout(rng, 0.9, 0.9, until=cleared)[1] for _ in trials))

    for cause, value in (("release", "v2"), ("tenant", "t7")):
        found = [suspects(rng, cause) or [] for _ in trials]
        show(f"planted {cause} comes first", (each[:1] == [value] for each in found))
        show(f"a false suspect beside the {cause}", (bool(set(each) - {value}) for each in found))
    show("a false suspect when the fall is everywhere", (bool(suspects(rng, "everywhere")) for _ in trials))
    show("a false fall", (suspects(rng, "nothing") is not None for _ in trials))


if __name__ == "__main__":
    main()
