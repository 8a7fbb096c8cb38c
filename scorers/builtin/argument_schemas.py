"""JSON Schema validation that fetches nothing, matches patterns with RE2, and never quotes a value."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from tracescore.common.text import storable
from tracescore.scorers.patterns import contains_match

_SUPERLINEAR = {"$ref", "$dynamicRef", "$recursiveRef", "$schema", "uniqueItems", "unevaluatedProperties",
                "unevaluatedItems"}  # fmt: skip

_RE2_PATTERNS = FormatChecker(formats=())
_RE2_PATTERNS.checks("regex", raises=ValueError)(lambda text: contains_match(str(text), "") is not None)


class UnusableSchema(ValueError):
    pass


class ArgumentSchema:
    def __init__(self, schema: dict[str, Any], *, check_patterns: bool = False) -> None:
        # With `$schema` left in, the library would go back to its own keywords, and to Python's patterns.
        self._schema = {key: value for key, value in schema.items() if key != "$schema"}
        try:
            draft = validators.validator_for({"$schema": str(schema.get("$schema"))}, default=Draft202012Validator)
            draft.check_schema(self._schema, format_checker=_RE2_PATTERNS if check_patterns else None)  # type: ignore[call-arg]
            # An empty registry has no way to retrieve a reference, from the network or from a file.
            self._validator = _with_re2(draft)(self._schema, registry=Registry())
        except SchemaError as error:
            raise UnusableSchema(
                f"not a valid JSON Schema at {error.json_path}: {error.cause or error.message}"
            ) from None
        except Exception as error:  # A schema from telemetry can break the library in many ways.
            raise UnusableSchema("not a valid JSON Schema") from error

    @property
    def bounded(self) -> bool:
        """Whether validation takes time linear in the arguments."""
        return _SUPERLINEAR.isdisjoint(_keys(self._schema))

    def first_problem(self, arguments: dict[str, Any]) -> str | None:
        try:
            error = next(self._validator.iter_errors(arguments), None)
        except Unresolvable:
            raise UnusableSchema("a $ref leads outside the schema") from None
        except Exception as failure:
            raise UnusableSchema("the schema cannot be applied") from failure
        return None if error is None else _describe(error)


def _describe(error: ValidationError) -> str:
    """Names come from the schema alone, since the keys of the arguments may be content too."""
    names = [str(name) for keyword, name in pairwise(error.absolute_schema_path) if keyword == "properties"]
    if error.validator == "required" and isinstance(error.validator_value, list) and isinstance(error.instance, dict):
        absent = next(name for name in error.validator_value if name not in error.instance)
        return f"'{storable('.'.join([*names, absent]), 100)}' is missing"
    subject = f"'{storable('.'.join(names), 100)}' breaks" if names else "the arguments break"
    return f"{subject} {error.validator or 'the schema'}"


def _keys(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _keys(item)


@cache
def _with_re2(draft: Any) -> Any:
    def pattern(validator: Any, wanted: str, instance: object, schema: object) -> Iterator[ValidationError]:
        if isinstance(instance, str) and not contains_match(wanted, instance):
            yield ValidationError("no match")

    def pattern_properties(validator: Any, patterns: Any, instance: object, schema: object) -> Iterator[Any]:
        for key, value in instance.items() if isinstance(instance, dict) else ():
            for wanted, subschema in patterns.items():
                if contains_match(wanted, key):
                    yield from validator.descend(value, subschema)

    def additional_properties(validator: Any, allowed: object, instance: object, schema: Any) -> Iterator[Any]:
        if isinstance(instance, dict):
            patterns = schema.get("patternProperties", ())
            rest = {key: value for key, value in instance.items() if not any(contains_match(p, key) for p in patterns)}
            named = {"properties": schema.get("properties", {})}
            yield from draft.VALIDATORS["additionalProperties"](validator, allowed, rest, named)

    keywords = {
        "pattern": pattern,
        "patternProperties": pattern_properties,
        "additionalProperties": additional_properties,
    }
    return validators.extend(draft, keywords)  # type: ignore[no-untyped-call]
