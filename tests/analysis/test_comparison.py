import pytest

from tracescore.analysis.comparison import Side, compare
from tracescore.analysis.design_effect import design_effect
from tracescore.core.tally import Tally

BASELINE = Side(Tally(1350, 150))


@pytest.mark.parametrize(
    ("candidate", "conclusion"),
    [
        (Tally(900, 100), "not_worse"),
        (Tally(300, 100), "worse"),
        (Tally(7, 1), "undecided"),
        (Tally(20, 0), "undecided"),
        (Tally(), "undecided"),
        (Tally(900, 100, skipped=40, errors=40), "undecided"),
    ],
)
def test_one_measurement(candidate, conclusion):
    assert compare([(BASELINE, Side(candidate))]).conclusion == conclusion


def test_the_worst_measurement_decides_and_one_that_always_skips_does_not():
    good, few, bad = ((BASELINE, Side(tally)) for tally in (Tally(1800, 200), Tally(1, 0), Tally(300, 100)))
    idle = (Side(Tally(skipped=50)), Side(Tally(skipped=9)))

    assert compare([good, few, bad]).conclusion == "worse"
    assert compare([good, few]).conclusion == "undecided"
    assert compare([good, idle]).conclusion == "not_worse"
    assert compare([idle]).conclusion == compare([]).conclusion == "undecided"


@pytest.mark.parametrize("baseline", [Tally(errors=50), Tally(skipped=50)])
@pytest.mark.parametrize("candidate", [Tally(errors=9), Tally(skipped=8, errors=1)])
def test_a_measurement_whose_scorer_is_failing_clears_nothing(baseline, candidate):
    good = (BASELINE, Side(Tally(1800, 200)))

    assert compare([good, (Side(baseline), Side(candidate))]).conclusion == "undecided"


def test_more_measurements_widen_each_interval():
    pair = (BASELINE, Side(Tally(900, 100)))
    alone, among_five = compare([pair]).differences[0], compare([pair] * 5).differences[0]

    assert among_five.low < alone.low < 0 < alone.high < among_five.high


def test_turns_that_agree_count_as_their_conversations():
    assert design_effect([(1, 0, 90), (0, 1, 10)]) == pytest.approx(1)
    assert design_effect([(20, 0, 4), (0, 20, 2)]) == pytest.approx(20)
    assert design_effect([(100, 0, 3)]) == pytest.approx(100)
    assert design_effect([(4, 1, 500)]) == 1
    assert compare([(BASELINE, Side(Tally(80, 40)))]).conclusion == "worse"
    assert compare([(BASELINE, Side(Tally(80, 40), design_effect=20))]).conclusion == "undecided"
