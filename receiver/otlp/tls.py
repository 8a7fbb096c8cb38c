"""TLS for both OTLP listeners."""

import ssl
from typing import NoReturn, Self

import grpc
from pydantic import Field, model_validator

from tracescore.common.options import ExistingFile, Options


class ServerTls(Options):
    cert_file: ExistingFile
    key_file: ExistingFile
    client_ca_file: ExistingFile | None = Field(None, description="Senders must show a certificate signed by it.")

    @model_validator(mode="after")
    def _loads(self) -> Self:
        try:
            self.for_http()
        except OSError as error:
            raise ValueError(f"expected PEM files, and a key that matches the certificate ({error.strerror})") from None
        return self

    def for_http(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.cert_file, self.key_file, password=_refuse_password)
        if self.client_ca_file:
            context.load_verify_locations(self.client_ca_file)
            context.verify_mode = ssl.CERT_REQUIRED
        return context

    def for_grpc(self) -> grpc.ServerCredentials:
        client_ca = self.client_ca_file.read_bytes() if self.client_ca_file else None
        pair = (self.key_file.read_bytes(), self.cert_file.read_bytes())
        return grpc.ssl_server_credentials([pair], client_ca, require_client_auth=client_ca is not None)


def _refuse_password() -> NoReturn:
    raise ValueError("the key is encrypted; give one without a passphrase")
