"""`compare` for callers such as Flagger, which POST and read only whether the answer is a success."""

from collections.abc import Mapping
from http import HTTPStatus

from pydantic import BaseModel, ValidationError

from tracescore.common.options import Options
from tracescore.web.change_queries import CompareHookQuery
from tracescore.web.documents import Document


class _Payload(BaseModel, coerce_numbers_to_str=True):
    metadata: dict[str, str] | None = None


def webhook_parameters(body: bytes, query: Mapping[str, str]) -> dict[str, str]:
    """Those of the payload's `metadata` and of the query, which outranks it. Raises ValueError."""
    try:
        payload = _Payload.model_validate_json(body or b"{}")
    except ValidationError:
        raise ValueError("expected no body, or a JSON object whose `metadata` holds parameters as text") from None
    return {**(payload.metadata or {}), **query}


def status_for(query: Options, report: Document) -> HTTPStatus:
    unmet = isinstance(query, CompareHookQuery) and report["verdict"] != query.expect
    return HTTPStatus.CONFLICT if unmet else HTTPStatus.OK
