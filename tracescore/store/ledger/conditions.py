"""A WHERE clause from filters that are each optional."""

from collections.abc import Mapping, Sequence


def all_of(conditions: Mapping[str, Sequence[object] | None]) -> tuple[str, list[object]]:
    """Takes SQL conditions with the values of their parameters, and leaves out those that have none."""
    given = {condition: values for condition, values in conditions.items() if values}
    return " AND ".join(given), [value for values in given.values() for value in values]
