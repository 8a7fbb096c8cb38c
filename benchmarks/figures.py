"""A measured figure, and its row in the Markdown table."""

from typing import NamedTuple

HEADING = "| Benchmark | Figure | Measured | Target | Result |\n|---|---|---|---|---|"
MAX_TENFOLD_COST = 12


class Figure(NamedTuple):
    what: str
    value: float
    unit: str
    at_most: float | None = None
    detail: str = ""

    @property
    def missed(self) -> bool:
        return self.at_most is not None and self.value > self.at_most

    def row(self, benchmark: str) -> str:
        number = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        measured = f"{number} {self.unit}" + (f" ({self.detail})" if self.detail else "")
        if self.at_most is None:
            return f"| {benchmark} | {self.what} | {measured} | none | |"
        result = "**missed**" if self.missed else "met"
        return f"| {benchmark} | {self.what} | {measured} | at most {self.at_most:,g} | {result} |"


def tenfold(what: str, size: int, small_seconds: float, large_seconds: float) -> Figure:
    """How CPU time grows from `size` to ten times that."""
    return Figure(
        f"CPU, {size:,} to {10 * size:,} {what}",
        large_seconds / small_seconds,
        "times",
        MAX_TENFOLD_COST,
        f"{small_seconds:.2f} s to {large_seconds:.2f} s",
    )
