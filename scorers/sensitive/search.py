"""One search for every kind of sensitive text."""

from collections.abc import Collection, Iterator, Mapping

from tracescore.scorers.patterns import match_spans
from tracescore.scorers.sensitive.contacts import find_emails, find_phone_numbers
from tracescore.scorers.sensitive.credentials import find_credentials
from tracescore.scorers.sensitive.finding import Finding, Kind
from tracescore.scorers.sensitive.numbers import find_numbers

DEFAULT_KINDS: tuple[Kind, ...] = ("credential", "card", "bank_account", "national_id")


def find_sensitive(
    text: str,
    kinds: Collection[Kind] = DEFAULT_KINDS,
    *,
    patterns: Mapping[str, str] | None = None,
    phone_region: str | None = None,
) -> Iterator[Finding]:
    """Findings come kind by kind, and may overlap. `patterns` are in RE2, by name.

    for finding in find_sensitive(text):
        print(finding.description, text[finding.start : finding.end])
    """
    for name, pattern in (patterns or {}).items():
        yield from (Finding("pattern", f"a match for {name}", *span) for span in match_spans(pattern, text))
    if "credential" in kinds:
        yield from find_credentials(text)
    yield from find_numbers(text, kinds)
    if "email" in kinds:
        yield from find_emails(text)
    if "phone" in kinds:
        yield from find_phone_numbers(text, phone_region)
