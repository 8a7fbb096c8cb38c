import pytest

from tracescore.analysis.intervals import wilson
from tracescore.gate.statistics import mcnemar_p


@pytest.mark.parametrize(
    ("counts", "interval"), [((0, 20), (0, 0.1611)), ((50, 100), (0.4038, 0.5962)), ((0, 0), (0, 1))]
)
def test_wilson_interval(counts, interval):
    assert wilson(*counts) == pytest.approx(interval, abs=1e-4)


@pytest.mark.parametrize(("pairs", "p"), [((0, 0), 1), ((6, 0), 2 / 64), ((1, 9), 22 / 1024), ((900, 900), 1)])
def test_mcnemar(pairs, p):
    assert mcnemar_p(*pairs) == pytest.approx(p)
