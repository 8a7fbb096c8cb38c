"""Writing OTLP JSON."""

import base64
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

_ID_KEYS = ("traceId", "spanId", "parentSpanId")


def to_document(request: Message) -> dict[str, Any]:
    """OTLP differs from protobuf's own JSON in writing ids as hex and enums as numbers."""
    document = MessageToDict(request, use_integers_for_enums=True)
    pending: list[Any] = [document]
    while pending:
        node = pending.pop()
        node.update({key: base64.b64decode(node[key]).hex() for key in _ID_KEYS if key in node})
        pending += [
            item for key, value in node.items() if key != "attributes" and isinstance(value, list) for item in value
        ]
    return document
