import json
import random
from dataclasses import dataclass

import pytest

from tracescore.core.conventions.python_reprs import MAX_TOKENS, read_repr


@dataclass
class Part:
    text: str
    rest: tuple = ()


def any_value(rng, depth=0):
    text = "".join(rng.choices("a '\"\\\n\t\0é😀\u2028\U000e0001[{(,:=<", k=rng.randrange(8)))
    if depth > 3 or rng.random() < 0.4:
        return rng.choice([text, None, True, False, -7, 2.5, 1e-07, 3e22])
    items = [any_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    return rng.choice([items, tuple(items), {f"{text}{n}": item for n, item in enumerate(items)}])


def test_what_python_prints_is_read_back():
    rng = random.Random(1)
    for value in (any_value(rng) for _ in range(500)):
        assert read_repr(repr(value)) == json.loads(json.dumps(value))


def test_an_object_gives_its_fields():
    assert read_repr(repr(Part("a", (Part("b"),)))) == {"text": "a", "rest": [{"text": "b", "rest": []}]}
    assert read_repr("Reply(\n  data=<dict: 7 keys>,\n)") == {"data": "<dict: 7 keys>"}


def test_no_beginning_of_a_repr_is_read():
    text = repr([{"role": "user", "content": "it's [done]"}, Part("a")])

    assert all(read_repr(text[:end]) is None for end in range(len(text)))


@pytest.mark.parametrize(
    "text",
    ["[" * 10**5, "[" * 99 + "]" * 99, "[" + "1," * MAX_TOKENS + "]", "9" * 5000, "[1] 2", "1+1", "open('x').read()"],
    ids=lambda text: text[:12],
)
def test_what_is_too_large_or_no_literal_is_not_read(text):
    assert read_repr(text) is None
