"""The public Python API. Names that are not listed here are internal and may change."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tracescore.core.calls import Message, ModelCall, ToolCall
    from tracescore.core.otlp.span import Span
    from tracescore.core.run import Run
    from tracescore.core.score import Label, Verdict
    from tracescore.scorers.base import Scorer

__version__ = "0.1.0"
__all__ = ["Label", "Message", "ModelCall", "Run", "Scorer", "Span", "ToolCall", "Verdict"]

# Imported on first use, so that `tracescore --version` does not load protobuf and pydantic.
_HOMES = {
    "Label": "core.score",
    "Message": "core.calls",
    "ModelCall": "core.calls",
    "Run": "core.run",
    "Scorer": "scorers.base",
    "Span": "core.otlp.span",
    "ToolCall": "core.calls",
    "Verdict": "core.score",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'tracescore' has no attribute {name!r}")
    return getattr(import_module(f"tracescore.{_HOMES[name]}"), name)
