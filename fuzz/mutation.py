"""Changes that leave a document well formed, so that they get past its parser."""

import copy
import json

TEXTS = [
    *("", " ", "0", "-1", "NaN", "-Infinity", "1e999", "9" * 19, "9" * 400, "9" * 5000, "²", "\ud83d", "\0", "\x1b[2J"),
    *("[", '[{"', '"\\ud83d"', "[" * 400 + "]" * 400, '{"a":' * 900 + "1" + "}" * 900, "*", "(", "0" * 16, "f" * 32),
]
NUMBERS = [0, -1, 0.5, 2**31, 2**63 - 1, 2**63, 2**64 - 1, 2**64, 10**400, 1e308, 5e-324, float("nan"), float("inf")]
ODD = [*TEXTS, *NUMBERS, None, True, False, [], {}, [[]], [None], [{}], {"0": {}}, {"type": []}]


def mutated(document, rng, odd=ODD):
    """The document, changed in place in one spot, which may be inside a string that holds JSON."""
    holder = [document]
    spots = list(_spots(holder))
    parent, key = rng.choice(spots)
    other_parent, other_key = rng.choice(spots)
    value, choice = parent[key], rng.random()
    if (inner := _json_in(value)) is not None and choice < 0.9:
        parent[key] = json.dumps(mutated(inner, rng))
    elif choice < 0.55:
        parent[key] = copy.deepcopy(rng.choice(odd))
    elif choice < 0.7:
        alike = [holder[name] for holder, name in spots if name == key]
        parent[key] = copy.deepcopy(rng.choice([*alike, other_parent[other_key]]))
    elif choice < 0.78:
        parent[key] = rng.choice([[value], [value, value], {str(other_key): value}])
    elif choice < 0.86 and isinstance(value, str):
        parent[key] = value[: rng.randint(0, len(value))] + rng.choice(TEXTS)
    elif choice < 0.93 and isinstance(parent, dict):
        parent[rng.choice([other_key, *TEXTS, 1, None])] = copy.deepcopy(value)
    elif parent is not holder:
        del parent[key]
    return holder[0]


def mutated_json(data, rng, change=mutated):
    """None when the bytes are no longer JSON."""
    try:
        return json.dumps(change(json.loads(data), rng)).encode()
    except (ValueError, RecursionError):
        return None


def nested_value(depth, kind):
    """An OTLP JSON value inside `depth` arrays or lists of pairs."""
    value = {"stringValue": "deep"}
    for _ in range(depth):
        value = {kind: {"values": [value if kind == "arrayValue" else {"key": "k", "value": value}]}}
    return value


def _spots(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(value, dict | list):
            yield from _spots(value)


def _json_in(value):
    try:
        return json.loads(value) if isinstance(value, str) and value.startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None
