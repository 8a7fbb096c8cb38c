"""The `kafka` key of the config file."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from tracescore.common.address import Address
from tracescore.common.options import Duration, ExistingFile, Options, Secret


class KafkaTls(Options):
    ca_file: ExistingFile | None = Field(None, description="The system's authorities by default.")
    cert_file: ExistingFile | None = None
    key_file: ExistingFile | None = None

    @model_validator(mode="after")
    def _a_pair(self) -> Self:
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("give both 'cert_file' and 'key_file', or neither")
        return self


class KafkaSasl(Options):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]
    username: Secret
    password: Secret


class KafkaSettings(Options):
    brokers: tuple[Address, ...] = Field(min_length=1)
    topic: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")] = "tracescore"
    group: str = Field("tracescore", min_length=1)
    session_timeout: Duration = Field(30.0, ge=6, le=300, description="How soon a dead replica's partitions move.")
    tls: KafkaTls | None = None
    sasl: KafkaSasl | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare_tls_key(cls, given: Any) -> Any:
        """`tls:` with nothing after it asks for TLS, and must not quietly mean plain text."""
        return given | {"tls": {}} if isinstance(given, dict) and given.get("tls", {}) in (None, True) else given

    def connection(self) -> dict[str, Any]:
        """The connection's settings, as librdkafka names them."""
        properties = {
            "bootstrap.servers": ",".join(map(str, self.brokers)),
            "client.id": "tracescore",
            "security.protocol": ("SASL_" if self.sasl else "") + ("SSL" if self.tls else "PLAINTEXT"),
        }
        if tls := self.tls:
            files = {"ca": tls.ca_file or "probe", "certificate": tls.cert_file, "key": tls.key_file}
            properties |= {f"ssl.{kind}.location": str(path) for kind, path in files.items() if path}
        if sasl := self.sasl:
            properties |= {
                "sasl.mechanism": sasl.mechanism,
                "sasl.username": sasl.username.get_secret_value(),
                "sasl.password": sasl.password.get_secret_value(),
            }
        return properties
