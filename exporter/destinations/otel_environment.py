"""Destinations that are set by the standard `OTEL_*` variables."""

from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

import structlog
from pydantic import ValidationError

from tracescore.common.errors import UserError
from tracescore.common.yaml_file import explain
from tracescore.exporter.destinations.otlp import OtlpSettings

_SUSPECT_TIMEOUT_MS = 300
"""Up to this, a timeout is a usual number of seconds, and too few milliseconds for many a request."""
_SUFFIXES = {
    "endpoint": "ENDPOINT",
    "protocol": "PROTOCOL",
    "headers": "HEADERS",
    "compression": "COMPRESSION",
    "timeout": "TIMEOUT",
    "ca_file": "CERTIFICATE",
    "cert_file": "CLIENT_CERTIFICATE",
    "key_file": "CLIENT_KEY",
    "insecure": "INSECURE",
}

log = structlog.get_logger()


def destinations_from(environment: Mapping[str, str]) -> list[OtlpSettings]:
    """Spans go out once any endpoint is set. Logs must be asked for, since most trace backends refuse them."""
    variables = {name: value.strip() for name, value in environment.items() if value.strip()}
    if variables.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return []
    return [_destination(variables, signal) for signal in ("traces", "logs") if _wanted(variables, signal)]


def _wanted(variables: Mapping[str, str], signal: str) -> bool:
    if exporters := variables.get(f"OTEL_{signal.upper()}_EXPORTER"):
        return "otlp" in [name.strip() for name in exporters.lower().split(",")]
    shared = signal == "traces" and "OTEL_EXPORTER_OTLP_ENDPOINT" in variables
    return shared or f"OTEL_EXPORTER_OTLP_{signal.upper()}_ENDPOINT" in variables


def _destination(variables: Mapping[str, str], signal: str) -> OtlpSettings:
    sources = {}
    for key, suffix in _SUFFIXES.items():
        names = (f"OTEL_EXPORTER_OTLP_{signal.upper()}_{suffix}", f"OTEL_EXPORTER_OTLP_{suffix}")
        if name := next((name for name in names if name in variables), None):
            sources[key] = name
    given = {key: variables[name] for key, name in sources.items()}
    values: dict[str, object] = {"type": "otlp", "name": f"otlp-{signal}", "signal": signal, **given}
    values |= {key: given[key].lower() for key in ("protocol", "compression") if key in given}
    values.pop("insecure", None)
    values["endpoint"] = _endpoint(given, signal, shared=sources.get("endpoint") == "OTEL_EXPORTER_OTLP_ENDPOINT")
    if "timeout" in given:
        values["timeout"] = _timeout(given["timeout"], sources["timeout"])
    if "headers" in given:
        values["headers"] = _headers(given["headers"], sources["headers"])
    try:
        return OtlpSettings.model_validate(values)
    except ValidationError as error:
        place, problem = explain(error, ())
        source = sources.get(str(place[0]) if place else "", "OTEL_EXPORTER_OTLP_*")
        raise UserError(f"{source}: {problem}") from None


def _endpoint(given: Mapping[str, str], signal: str, *, shared: bool) -> str:
    endpoint = given.get("endpoint")
    if given.get("protocol", "").lower() == "grpc":
        scheme = "http" if given.get("insecure", "").lower() == "true" else "https"
        return "http://localhost:4317" if not endpoint else endpoint if "://" in endpoint else f"{scheme}://{endpoint}"
    if not endpoint:
        return "http://localhost:4318"
    try:
        parts = urlsplit(endpoint)
    except ValueError:
        return endpoint
    return parts._replace(path=f"{parts.path.rstrip('/')}/v1/{signal}" if shared else parts.path or "/").geturl()


def _timeout(text: str, variable: str) -> str:
    if not text.isdecimal():
        raise UserError(f"{variable}: expected a whole number of milliseconds")
    milliseconds = int(text)
    if 0 < milliseconds <= _SUSPECT_TIMEOUT_MS:
        log.warning(
            f"{variable} is in milliseconds, though Python's SDK reads it as seconds; requests may time out",
            milliseconds=milliseconds,
            if_seconds_were_meant=f"set it to {milliseconds * 1000} for tracescore",
        )
    # The specification reads zero as no limit.
    return f"{milliseconds or 86_400_000}ms"


def _headers(text: str, variable: str) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in text.split(",") if pair.strip()]
    if not all(equals for _, equals, _ in pairs):
        raise UserError(f"{variable}: expected name=value pairs with commas between them")
    return {unquote(name).strip(): unquote(value).strip() for name, _, value in pairs}
