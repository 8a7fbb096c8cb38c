"""What the text of a valid expression shows: the fields that it reads, and how its cost can grow."""

import re
from itertools import chain

_TOKEN = re.compile(
    r"""//[^\n]*
    | [bB]?[rR] (?: "{3}.*?"{3} | '{3}.*?'{3} | "[^"]*" | '[^']*' )
    | [bB]? (?: "{3}(?:\\.|[^\\])*?"{3} | '{3}(?:\\.|[^\\])*?'{3} | "(?:\\.|[^\\"])*" | '(?:\\.|[^\\'])*' )
    | \w+ | \S""",
    re.VERBOSE | re.DOTALL,
)
_NUMBER = re.compile(r"(?<![\w.])\d{1,18}(?:\.\d+)?(?:[eE][+-]?\d{1,2})?")
_COMPARED = re.compile(r"run \. (\w+)(?= [=!] = (?!\[ \]))|(?<=[=!] = )run \. (\w+)\b(?! [.\[])")
_LOOPS = {"all", "exists", "exists_one"}
# `filter` and `map` copy their result at every step. The others can multiply two lengths.
_SUPERLINEAR = {"filter", "map", "replace", "join", "format", "indexOf", "lastIndexOf"}
_SEARCHES = {"matches", "contains", "split"}


class Outline:
    def __init__(self, source: str) -> None:
        tokens = [token for token in _TOKEN.findall(source) if not token.startswith("//")]
        # Each token with the three after it.
        windows = [[*tokens[index : index + 4], "", "", ""][:4] for index in range(len(tokens))]
        self.tokens = tokens
        self.words = frozenset(re.findall(r"\w+", source))
        self.numbers = frozenset(map(float, _NUMBER.findall(source)))
        self.fields = frozenset(
            field if dot == "." else ""
            for before, (token, dot, field, _) in zip(["", *tokens], windows, strict=False)
            if token == "run" and before != "."
        )
        self.compared = frozenset(filter(None, chain(*_COMPARED.findall(" ".join(tokens)))))
        """The fields that it tests for equality as a whole, unless with the empty list."""
        self.bounded = _bounded(windows)


def _bounded(windows: list[list[str]]) -> bool:
    depth, loop_depth = 0, None
    for token, after, argument, end in windows:
        called = token if after == "(" else ""
        if called in _SUPERLINEAR or (loop_depth is not None and (token == "run" or called in _LOOPS)):
            return False
        if called in _SEARCHES and not (argument.endswith(("'", '"')) and end == ")"):
            return False
        if called in _LOOPS:
            loop_depth = depth
        depth += (token == "(") - (token == ")")
        if token == ")" and depth == loop_depth:
            loop_depth = None
    return True
