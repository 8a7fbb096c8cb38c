"""What may be asked of `changes` and `compare`."""

from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from tracescore.analysis.comparison import MARGIN, Conclusion
from tracescore.web.queries import DimensionValue, Moment, SlicedQuery, Text, WindowName


class ChangesQuery(SlicedQuery):
    window: WindowName = "24h"
    agent: Text | None = None
    name: Text | None = None


class CompareQuery(SlicedQuery):
    agent: Annotated[Text, StringConstraints(min_length=1)]
    by: Text = "release"
    baseline: DimensionValue
    candidate: DimensionValue
    margin: float = Field(MARGIN, gt=0, lt=1)
    window: WindowName = "24h"
    since: Moment | None = None
    """In place of the window's start."""
    measurements: Text | None = None
    """Names, with commas between."""

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(filter(None, map(str.strip, (self.measurements or "").split(",")))))

    @model_validator(mode="after")
    def _has_two_sides(self) -> Self:
        # A release compared with itself would be cleared.
        if self.baseline == self.candidate:
            raise ValueError("the baseline and the candidate are the same")
        if self.by in self.dimensions:
            raise ValueError("the dimension that is compared by cannot be a filter too")
        return self


class CompareHookQuery(CompareQuery):
    expect: Conclusion = Conclusion.NOT_WORSE
    """The one verdict that is answered with success."""
