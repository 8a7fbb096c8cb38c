"""An OTLP JSON request is refused as `Undecodable`, or can be read back from the buffer."""

from functools import partial

from mutation import ODD, mutated, mutated_json, nested_value
from samples import as_json, check_read_back, small_requests

from tracescore.receiver.otlp.json_decoding import from_json
from tracescore.receiver.otlp.signals import SIGNALS, Undecodable

_DEEP = [nested_value(depth, kind) for depth in (28, 29, 30, 33, 43, 44, 49) for kind in ("arrayValue", "kvlistValue")]
_VALUES = [{kind: odd} for kind in ("intValue", "doubleValue", "bytesValue", "boolValue") for odd in ODD[::3]]


def seeds():
    return map(as_json, small_requests())


def mutate(data, rng):
    return mutated_json(data, rng, partial(mutated, odd=rng.choice([ODD, ODD, _DEEP, _VALUES])))


def check(data):
    for signal in SIGNALS.values():
        try:
            decoded = from_json(signal, data)
        except Undecodable as refusal:
            str(refusal).encode()
        else:
            check_read_back(decoded)
