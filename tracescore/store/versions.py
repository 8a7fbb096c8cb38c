"""Schema versions, which every store has."""

from tracescore.common.errors import UserError


def refuse_newer(store: object, version: int, newest: int) -> None:
    if version > newest:
        raise UserError(f"{store} has schema version {version} and this release reads up to {newest}; upgrade it")
