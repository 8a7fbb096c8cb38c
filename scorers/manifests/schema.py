"""The JSON Schema of a manifest, for editors. It is read off the models, so a new scorer or key needs no edit here."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from tracescore.common.errors import UserError
from tracescore.scorers.base import Scorer
from tracescore.scorers.configuring import InvalidMeasurement
from tracescore.scorers.custom.importing import import_user_module
from tracescore.scorers.manifests.manifest import ManifestKeys
from tracescore.scorers.manifests.measurement import Header
from tracescore.scorers.registry import built_in_scorer, find_custom, scorer_names


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def manifest_schema() -> dict[str, Any]:
    scorers = {name: scorer for name in scorer_names() if (scorer := _find(name))}
    models: list[type[BaseModel]] = [ManifestKeys, Header, *scorers.values()]
    references, schema = models_json_schema([(each, "validation") for each in models], schema_generator=_WithoutTitles)
    definitions = schema["$defs"]

    def definition(model: type[BaseModel]) -> dict[str, Any]:
        found: dict[str, Any] = definitions[references[model, "validation"]["$ref"].rpartition("/")[2]]
        return found

    manifest, header = definition(ManifestKeys), definition(Header)
    manifest["properties"]["measurements"]["items"] = references[Header, "validation"]
    # Which other keys are allowed depends on the scorer. Those of a `module:name` scorer are not known here.
    del header["additionalProperties"]
    header["properties"]["scorer"]["anyOf"] = [{"enum": list(scorers)}, {"pattern": r"^[\w.]+:[\w.]+$"}]
    header["allOf"] = []
    for name, scorer in scorers.items():
        definition(scorer)["properties"] |= dict.fromkeys(header["properties"], True)
        chosen = {"properties": {"scorer": {"const": name}}, "required": ["scorer"]}
        header["allOf"].append({"if": chosen, "then": references[scorer, "validation"]})
    others = {name: each for name, each in definitions.items() if each is not manifest}
    return {"$schema": GenerateJsonSchema.schema_dialect, **manifest, "title": "tracescore manifest", "$defs": others}


def _find(name: str) -> type[Scorer] | None:
    if scorer := built_in_scorer(name):
        return scorer
    try:
        target = find_custom(name, Path())
        return import_user_module(target).scorer(target) if target else None
    except InvalidMeasurement as error:
        raise UserError(f"the installed scorer '{name}': {error}") from None
