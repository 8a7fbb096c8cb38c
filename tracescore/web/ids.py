"""Trace and span ids, in the forms in which people paste them."""

import re

_TRACEPARENT = re.compile(r"(?:traceparent\W+)?[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}")
_PREFIX = re.compile(r"^(0x|tr-|1-(?=[0-9a-f]{8}-[0-9a-f]{24}$))")
"""Of OpenTelemetry's console exporter, MLflow and X-Ray."""


def hex_digits(text: str, most: int) -> str | None:
    """The id's digits, which may be only some of them. None if the text is no such id."""
    text = text.strip().strip("\"'").lower()
    if header := _TRACEPARENT.fullmatch(text):
        text = header[1]
    digits = _PREFIX.sub("", text).replace("-", "")
    return digits if re.fullmatch(f"[0-9a-f]{{1,{most}}}", digits) else None
