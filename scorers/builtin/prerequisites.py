"""Whether a call was preceded by another that it depends on."""

from tracescore.core.calls import NO_END, Moment, ToolCall


class Prerequisites:
    """The calls so far that count, or may count, as a rule's prerequisite. Only their earliest ends matter."""

    def __init__(self) -> None:
        self._surely_done: Moment = (NO_END + 1, 0)
        self._maybe_done: Moment | None = None

    def add(self, call: ToolCall) -> None:
        """For a call to the required tool, or one without a name, which may have been."""
        if (succeeded := call.succeeded) is False:
            return
        period = call.period
        if succeeded and call.name:
            self._surely_done = min(self._surely_done, period.end)
        self._maybe_done = min(self._maybe_done or period.earliest_end, period.earliest_end)

    def met_before(self, call: ToolCall) -> bool | None:
        """Whether one ran, and ended without an error before `call` began. None when that is unknown."""
        period = call.period
        if self._surely_done <= period.start:
            return True
        return None if self._maybe_done is not None and self._maybe_done <= period.latest_start else False
