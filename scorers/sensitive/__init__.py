"""Finding credentials and personal data in text, in time linear in the text."""

from tracescore.scorers.sensitive.finding import Finding, Kind
from tracescore.scorers.sensitive.search import DEFAULT_KINDS, find_sensitive

__all__ = ["DEFAULT_KINDS", "Finding", "Kind", "find_sensitive"]
