"""Conditions that no run can meet, or hardly any. A measurement under one gives no score, and nobody is told."""

import re

_ATTRIBUTE = r"""run\s*\.\s*attributes\s*\[\s*['"]({0})['"]|['"]({0})['"]\s+in\s+run\s*\.\s*attributes"""
_ONLY_ON_RESOURCE = re.compile(_ATTRIBUTE.format(r"service\.(?:name|version|namespace|instance\.id)|telemetry\.[\w.]+"))
_MOSTLY_ON_RESOURCE = re.compile(_ATTRIBUTE.format(r"(?:deployment|k8s|host|cloud|container)\.[\w.]+"))
_COMPARED = re.compile(r"""run\s*\.\s*(outcome|convention)\s*==\s*['"]([^'"]*)['"]""")


def why_never_true(source: str, conventions: list[str]) -> str | None:
    for field, value in _COMPARED.findall(source):
        if value not in (known := conventions if field == "convention" else ["ok", "error"]):
            return f"run.{field} is never '{value}'; it is one of {', '.join(known)}"
    return _resource_attribute(_ONLY_ON_RESOURCE, source, "is")


def why_seldom_true(source: str) -> str | None:
    return _resource_attribute(_MOSTLY_ON_RESOURCE, source, "is usually")


def _resource_attribute(keys: re.Pattern[str], source: str, how_often: str) -> str | None:
    # An expression that looks in both places knows what it is doing.
    if "run.resource" in source or not (found := keys.search(source)):
        return None
    key = found[1] or found[2]
    return f"'{key}' {how_often} on the resource, where run.attributes does not look; write run.resource['{key}']"
