"""The settings that every destination on a network has."""

import ssl
from typing import Annotated, Self

from pydantic import Field, model_validator

from tracescore.common.options import Duration, ExistingFile, HttpUrl, Secret, host_of
from tracescore.exporter.destination import DestinationSettings


class Connection(DestinationSettings):
    endpoint: HttpUrl = Field(repr=False)
    headers: dict[Annotated[str, Field(pattern=r"^[\w.-]+$")], Secret] = Field(default_factory=dict)
    timeout: Duration = Field(10.0, gt=0)
    ca_file: ExistingFile | None = Field(None, description="Trust this authority instead of the usual ones.")
    cert_file: ExistingFile | None = Field(None, description="A client certificate.")
    key_file: ExistingFile | None = None

    @model_validator(mode="after")
    def _certificates_load(self) -> Self:
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("a client certificate and its key must be given together")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if self.ca_file:
                context.load_verify_locations(self.ca_file)
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file, password="")
        except OSError as error:
            raise ValueError(f"expected PEM certificates, and a key without a passphrase ({error.strerror})") from None
        return self

    @property
    def host(self) -> str:
        return host_of(self.endpoint)

    def plain_headers(self) -> dict[str, str]:
        return {name: value.get_secret_value() for name, value in self.headers.items()}
