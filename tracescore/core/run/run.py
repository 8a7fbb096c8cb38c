"""A run as scorers see it."""

from tracescore.common.lazy import lazy
from tracescore.core.run.dialogue import Dialogue
from tracescore.core.run.evidence import find_gap
from tracescore.core.run.gaps import FACTS, MISSING_SPANS, OWN_FACTS, Fact, Gap
from tracescore.core.run.turn import Turn
from tracescore.core.run.turn_making import turn_of


class Run(Dialogue):
    """One run of an agent, in the same terms for every dialect. `None` means "not captured".

    A pass needs a fact to be whole, and a fail needs the fault to be there:

        if any(call.name == "delete_database" for call in run.tool_calls):
            return Verdict.failed("it deleted the database")
        if gap := run.gap("tool_calls"):
            return Verdict.skipped(gap.why, reason=gap.reason)
        return Verdict.passed()
    """

    def gap(self, fact: Fact) -> Gap | None:
        """Why a fact is not whole, or None if it is."""
        if fact not in self._gaps:
            self._gaps[fact] = self._find_gap(fact)
        return self._gaps[fact]

    @property
    def gaps(self) -> dict[Fact, Gap]:
        return {fact: gap for fact in FACTS if (gap := self.gap(fact))}

    @property
    def tool_calls_missing(self) -> bool:
        """Whether tools were, or may have been, called with neither a span nor a request to show for it."""
        return self.gap("tool_calls") not in (None, MISSING_SPANS)

    def as_turn(self, *, content: bool) -> Turn:
        return turn_of(self, {fact: gap for fact in OWN_FACTS if (gap := self.gap(fact))}, content=content)

    def _find_gap(self, fact: Fact) -> Gap | None:
        return find_gap(self, fact)

    @lazy
    def _gaps(self) -> dict[Fact, Gap | None]:
        return {}
