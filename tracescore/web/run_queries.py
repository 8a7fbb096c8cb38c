"""The query strings of the views that start from an id."""

from typing import Annotated

from pydantic import AfterValidator, Field

from tracescore.common.options import Options
from tracescore.store.ledger.run_search import TRACE_DIGITS
from tracescore.web.ids import hex_digits
from tracescore.web.queries import CURSOR, Number, PagedQuery, Text

_SPAN_DIGITS = 16


def _digits(most: int) -> AfterValidator:
    def check(text: str) -> str:
        if digits := hex_digits(text, most):
            return digits
        raise ValueError(f"expected {most} hexadecimal digits")

    return AfterValidator(check)


TraceId = Annotated[str, _digits(TRACE_DIGITS)]
# Jaeger leaves out leading zeros.
SpanId = Annotated[str, _digits(_SPAN_DIGITS), AfterValidator(lambda digits: digits.zfill(_SPAN_DIGITS))]


class FindQuery(Options):
    id: Text


class TraceQuery(PagedQuery):
    trace_id: TraceId
    cursor: Annotated[tuple[Text, Text, Text] | None, CURSOR] = None


class RunQuery(PagedQuery):
    trace_id: TraceId
    span_id: SpanId = ""
    cursor: Annotated[tuple[Number], CURSOR] = (0,)


class ConversationQuery(RunQuery):
    """Any of its turns names a conversation. Its id does not: other agents and environments may use the same."""

    limit: int = Field(20, ge=1, le=200)
