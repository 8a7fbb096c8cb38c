"""E-mail addresses and phone numbers."""

import re
from collections.abc import Iterator

from tracescore.scorers.sensitive.finding import Finding

# Not `git@host.com:path`, a password before a host, or `logo@2x.png`.
_EMAIL = re.compile(
    r"(?<![\w.%+/-])[\w.%+-]{1,64}+@(?!\dx\.)(?:[a-z\d-]{1,63}+\.){1,8}[a-z]{2,24}+(?!:\w)", re.ASCII | re.IGNORECASE
)


def find_emails(text: str) -> Iterator[Finding]:
    for match in _EMAIL.finditer(text) if "@" in text else ():
        yield Finding("email", "an e-mail address", *match.span())


def find_phone_numbers(text: str, region: str | None) -> Iterator[Finding]:
    """Without a region, only numbers that begin with + and a country code are found."""
    import phonenumbers  # Few manifests ask for it.

    # By default it gives up silently after 65,535 things that are no phone number.
    for match in phonenumbers.PhoneNumberMatcher(text, region, max_tries=len(text)):
        yield Finding("phone", "a phone number", match.start, match.end)


def known_region(region: str) -> str:
    import phonenumbers

    if region not in phonenumbers.SUPPORTED_REGIONS:
        raise ValueError("expected a country's two capital letters, such as US or DE")
    return region
