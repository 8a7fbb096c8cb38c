"""What a search of a text gives."""

from typing import Literal, NamedTuple

Kind = Literal["credential", "card", "bank_account", "national_id", "email", "phone"]


class Finding(NamedTuple):
    """Where something sensitive is. It holds none of the text, so it is safe to log."""

    kind: Kind | Literal["pattern"]
    description: str
    """Such as "a GitHub token"."""
    start: int
    end: int
