"""Names from telemetry, written so that YAML, a pattern and a terminal all take them as text."""

import json
import re
from collections.abc import Collection
from itertools import islice

from tracescore.common.text import printable

MAX_NAME = 200
_MOST_LISTED = 8
# A pattern has no way to escape its wildcards, and a manifest cannot hold half of a surrogate pair.
_UNWRITABLE = re.compile("[*?\ud800-\udfff]")


def quoted(text: str) -> str:
    """A YAML string on one line. The escapes that `printable` adds mean the same in YAML."""
    return printable(json.dumps(text, ensure_ascii=False))


def is_exact(name: str) -> bool:
    """Whether its pattern matches nothing else."""
    return len(name) <= MAX_NAME and not _UNWRITABLE.search(name)


def pattern_for(name: str) -> str:
    """The narrowest pattern that matches a tool's name, in quotes."""
    return quoted(_UNWRITABLE.sub("?", name[:MAX_NAME]) + ("*" if len(name) > MAX_NAME else ""))


def mentioned(names: Collection[str]) -> str:
    """The first few, for a comment."""
    shown = (quoted(name if len(name) <= 60 else name[:59] + "…") for name in islice(names, _MOST_LISTED))
    rest = len(names) - _MOST_LISTED
    return ", ".join(shown) + (f" and {rest:,} more" if rest > 0 else "")
