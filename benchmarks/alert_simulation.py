"""A seeded simulation of TracescorePassRateBelowObjective: python benchmarks/alert_simulation.py [--weeks N]

The deploy suite checks that `firing` agrees with the shipped rule under promtool, minute by minute.
"""

import argparse
import random
from collections import deque
from itertools import pairwise
from math import asin, sqrt
from statistics import median

OBJECTIVE, MINIMUM_SCORES, HOLD_MINUTES = 0.9, 20, 5
RUNS_AN_HOUR = 30
HEALTHY_DAY = (24, 0.93)


def traffic(rng, phases):
    """Each minute's passes and failures. A phase is (hours, true pass rate), and runs arrive at random."""
    wait = rng.expovariate(RUNS_AN_HOUR / 60)
    for hours, rate in phases:
        for _ in range(round(hours * 60)):
            counts = [0, 0]
            while wait < 1:
                counts[rng.random() >= rate] += 1
                wait += rng.expovariate(RUNS_AN_HOUR / 60)
            wait -= 1
            yield counts


def standard_errors(passed, failed):
    return 2 * sqrt(passed + failed) * (asin(sqrt(passed / (passed + failed))) - asin(sqrt(OBJECTIVE)))


def is_evidence(passed, failed):
    return passed + failed >= MINIMUM_SCORES and standard_errors(passed, failed) < -3


def firing(minutes):
    """Whether the alert fires in each minute."""
    last_hour, whole_hours = deque([(0, 0)] * 60), []
    passed = failed = minutes_below = 0
    in_longer_window = False
    for minute, counts in enumerate(minutes):
        last_hour.append(counts)
        expired = last_hour.popleft()
        passed, failed = passed + counts[0] - expired[0], failed + counts[1] - expired[1]
        in_last_hour = is_evidence(passed, failed)
        proved = in_last_hour or in_longer_window
        if not failed:
            below = False
        elif passed / (passed + failed) < OBJECTIVE - 1e-9:
            below = proved or minutes_below
        else:
            below = proved and minutes_below and standard_errors(passed, failed) < 1
        minutes_below = minutes_below + 1 if below else 0
        yield minutes_below > HOLD_MINUTES
        if minute % 60 == 0:
            whole_hours.append((0, 0) if in_last_hour else (passed, failed))
            in_longer_window = any(is_evidence(*map(sum, zip(*whole_hours[-n:], strict=True))) for n in (6, 24))


def pages(states):
    return sum(now and not before for before, now in pairwise(states))


def after(rng, earlier, phase):
    """Whether the alert fires in each minute of `phase`, which starts at any time of the hour."""
    return list(firing(traffic(rng, [(rng.random(), HEALTHY_DAY[1]), HEALTHY_DAY, *earlier, phase])))[-phase[0] * 60 :]


def median_minutes(trials, state):
    return median(states.index(state) if state in states else float("inf") for states in trials)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weeks", type=int, default=500)
    weeks, trials, rng = parser.parse_args().weeks, range(200), random.Random(1)
    for rate in (0.93, 0.9):
        print(f"{rate:.0%}: {pages(firing(traffic(rng, [(weeks * 168, rate)])))} pages in {weeks} weeks", flush=True)
    for rate in (0.5, 0.8):
        falls = [after(rng, [], (24, rate)) for _ in trials]
        print(f"a fall to {rate:.0%}: paged after a median of {median_minutes(falls, True)} minutes,", end=" ")
        print(f"{sum(map(pages, falls)) / len(trials):.1f} times in its first day")
    for hours, rate in ((3, 0.5), (12, 0.8)):
        mended = [after(rng, [(hours, rate)], HEALTHY_DAY) for _ in trials]
        print(
            f"mended after {hours} h at {rate:.0%}: clear in a median of {median_minutes(mended, False)} minutes,",
            end=" ",
        )
        print(f"paged again {sum(map(pages, mended)) / len(trials):.1f} times in the next day")


if __name__ == "__main__":
    main()
