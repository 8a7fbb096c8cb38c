"""Credentials are put together from pieces, so that secret scanners pass over this file."""

import pytest

from tracescore.scorers.sensitive import find_sensitive

RANDOM = "q7Lm2Xc9Rt4Vb8Nk3Zp6Wd1Hs5Jf0GyA" * 3
JWT = ".".join(["ey" + "J" + RANDOM[:20], "ey" + "J" + RANDOM[5:40], RANDOM[:43]])
CARD = "4111" + " 1111" * 3


def found(text, *kinds, **options):
    return [(each.kind, text[each.start : each.end]) for each in find_sensitive(text, *kinds, **options)]


@pytest.mark.parametrize(
    ("before", "secret"),
    [
        ("", "gh" + "p_" + RANDOM[:36]),
        ("", "github" + "_pat_" + RANDOM[:82]),
        ("", "gl" + "pat-" + RANDOM[:20]),
        ("", "AK" + "IA" + RANDOM[:16].upper()),
        ("aws_secret" + "_access_key = ", RANDOM[:40]),
        ("", "AI" + "za" + RANDOM[:35]),
        ("密钥是", "sk" + "-ant-api03-" + RANDOM[:80]),
        ("KEY=", "sk" + "-" + RANDOM[:48]),
        ("", "xo" + "xb-1234567-" + RANDOM[:24]),
        ("", "sk" + "_live_" + RANDOM[:24]),
        ("Bearer ", JWT),
        ("Bearer ", RANDOM[:40]),
        ("-----BEGIN RSA PRIVATE" + " KEY-----\n", RANDOM[:64] + "\n" + RANDOM[:30]),
    ],
)
def test_credentials(before, secret):
    assert found(f"Use {before}{secret} there.") == [("credential", secret)]


def test_only_the_password_of_a_url_is_secret():
    assert found("postgres://app:" + RANDOM[:12] + "@db.internal/shop") == [("credential", RANDOM[:12])]


@pytest.mark.parametrize(
    ("kind", "before", "number"),
    [
        ("card", "It is", CARD),
        ("card", "It is", CARD.replace(" ", "\u202f")),
        ("card", "Your card:", CARD.replace(" ", "")),
        ("card", "It is", "3782 822463 10005"),
        ("bank_account", "Pay to", "DE89 3704 0044 0532 0130 00"),
        ("bank_account", "Pay to", "BE68 5390 0754 7034"),
        ("bank_account", "Pay to", "GB82WEST12345698765432"),
        ("national_id", "Her SSN is", "536-90-4399"),
        ("national_id", "Social insurance number", "123-456-782"),
        ("national_id", "NHS number", "943 476 5919"),
        ("national_id", "CPF", "390.533.447-05"),
        ("national_id", "DNI", "54362315K"),
        ("national_id", "NIE", "X2482300W"),
        ("national_id", "It is", "RCCMNL83S18D969H"),
        ("national_id", "NIR", "2 95 10 99 126 111 93"),
        ("national_id", "Steuer-ID", "36 574 261 809"),
        ("national_id", "BSN", "111222333"),
        ("national_id", "PESEL", "44051401359"),
        ("national_id", "Personnummer", "880320-0016"),
        ("national_id", "Aadhaar", "2341 2341 2346"),
        ("national_id", "身份证", "360426199101010071"),
    ],
)
def test_numbers(kind, before, number):
    assert found(f"{before} {number} BIC 12/28.") == [(kind, number)]


@pytest.mark.parametrize(
    "text",
    [
        "gh" + "p_" + "x" * 36,
        "AK" + "IAIOSFODNN7EXAMPLE",
        "sk" + "-proj-your_key_goes_here_0123456789abcdef",
        "task-" + RANDOM[:40],
        "https://b.s3.amazonaws.com/f?X-Amz-Credential=AK" + "IA" + RANDOM[:16].upper(),
        f"https://files.test/f?token={JWT}",
        "postgres://user:password1@db/shop or redis://:${REDIS_PASS_1}@cache",
        "It starts with -----BEGIN PRIVATE" + " KEY----- and goes on.",
        "Your card is 4111 1111 1111 1112, or **** **** **** 1111.",
        f"Use the test card {CARD}.",
        "Workspace 4111111111111111 is ready.",
        "The card was charged for order number 4111111111111111.",
        "The card's share is 0.4111111111111111.",
        f"Readings: 4000 {CARD} 4200",
        "Give me your SSN, e.g. 536-90-4399.",
        "Part 536-90-4399",
        "DE89 3704 0044 0532 0130 01",
        "Write to ana@shop.test or call +44 20 7031 3000.",
    ],
)
def test_what_only_looks_sensitive(text):
    assert found(text) == []


def test_contact_details_are_found_on_request():
    text = "Mail ana@shop.test. Not git@host.test:a/b or logo@2x.png. Call +44 20 7031 3000 or (650) 253-0000."
    expected = [("email", "ana@shop.test"), ("phone", "+44 20 7031 3000")]

    assert found(text, ["email", "phone"]) == expected
    assert found(text, ["email", "phone"], phone_region="US") == [*expected, ("phone", "(650) 253-0000")]


def test_a_patterns_matches_are_placed_in_characters():
    assert found("é\ud800 EMP-1 ü EMP-22", patterns={"staff": r"(EMP-\d+)?"}) == [
        ("pattern", "EMP-1"),
        ("pattern", "EMP-22"),
    ]
