"""Refusing an expression that reads a field which does not exist. CEL's own checker sees calls and messages as maps."""

from collections.abc import Mapping, Sequence
from typing import Any

from tracescore.common.text import did_you_mean

Shape = Any
"""A mapping for a record, a list of one shape for a list, and None for a value that may hold anything."""

_MACROS = ("all", "exists", "exists_one", "filter", "map")
_CLOSING = {"(": ")", "[": "]", "{": "}"}
FLAT_MAP = "a map whose keys have dots"


def check_fields(tokens: Sequence[str], run: Mapping[str, Shape]) -> None:
    """For the tokens of a valid expression. Raises ValueError."""
    _Reader(tokens).read_until("", {"run": run})


class _Reader:
    """Follows each chain such as `run.tool_calls[0].name`, and each loop variable, while its shape is known."""

    def __init__(self, tokens: Sequence[str]) -> None:
        self._left = ["", "", "", *reversed(tokens)]

    def read_until(self, closing: str, names: Mapping[str, Shape]) -> Shape:
        """Gives the shape of what it read, if that is one chain or a sum of lists that are alike."""
        shapes = []
        while (token := self._left.pop()) not in (closing, ""):
            if token in _CLOSING:
                inner = self.read_until(_CLOSING[token], names)
                shapes.append(self._follow(inner if token == "(" else None, "this", names))
            elif token != "+":
                shapes.append(
                    self._follow(names.get(token), token, names) if token[0].isalnum() or token[0] == "_" else None
                )
        return shapes[0] if shapes and all(shape == shapes[0] for shape in shapes) else None

    def _follow(self, shape: Shape, path: str, names: Mapping[str, Shape]) -> Shape:
        left = self._left
        while left[-1] in (".", "[", "("):
            if (step := left.pop()) != ".":
                is_key = step == "[" and left[-2] == "]" and left[-1][0] in "'\""
                key = left[-1].strip("'\"")
                self.read_until(_CLOSING[step], names)
                if isinstance(shape, Mapping) and is_key:
                    shape, path = _field(shape, key, path), f"{path}.{key}"
                else:
                    shape, path = shape[0] if isinstance(shape, list) else None, f"{path}[]"
            elif left[-2] == "(":
                shape = self._call(shape, names)
            elif shape is FLAT_MAP and left[-2] == "." and left[-4] != "(":
                raise ValueError(f"the keys of `{path}` have dots in them; write {path}['{left[-1]}.{left[-3]}']")
            else:
                name = left.pop()
                shape, path = _field(shape, name, path), f"{path}.{name}"
        return shape

    def _call(self, target: Shape, names: Mapping[str, Shape]) -> Shape:
        method, _ = self._left.pop(), self._left.pop()
        if method in _MACROS:
            names = {**names, self._left[-1]: target[0] if isinstance(target, list) else None}
        self.read_until(")", names)
        return target if method == "filter" and isinstance(target, list) else None


def _field(shape: Shape, name: str, path: str) -> Shape:
    if isinstance(shape, list):
        raise ValueError(f"`{path}` is a list, and has no field '{name}'")
    if not isinstance(shape, Mapping):
        return None
    if name not in shape:
        hint = did_you_mean(name, shape) or f"; its fields are {', '.join(shape)}"
        raise ValueError(f"`{path}` has no field '{name}'{hint}")
    return shape[name]
