"""A tool's result as data."""

import ast
import json
from contextlib import suppress
from typing import Any

_LONGEST_LITERAL = 20_000
"""Python's parser needs far more memory than JSON's."""


def parsed_result(result: Any) -> Any:
    """None for text that is neither JSON nor a printed Python dict, which is how some frameworks hand one back."""
    if not isinstance(result, str):
        return result
    with suppress(ValueError, RecursionError):
        return json.loads(result, parse_constant=str)
    if result.startswith(("{'", "[{'")) and len(result) <= _LONGEST_LITERAL:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return json.loads(json.dumps(ast.literal_eval(result)), parse_constant=str)
    return None
