"""Where a server listens."""

import re
from typing import Annotated, NamedTuple

from pydantic import PlainValidator


class HostPort(NamedTuple):
    """An address to listen on. As text, an IPv6 host is in brackets."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def _parse(text: object) -> HostPort:
    match = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]*)):(\d{1,5})", str(text))
    if not match or int(match[3]) > 65535:
        raise ValueError("expected HOST:PORT, such as 127.0.0.1:14317 or 0.0.0.0:14317")
    return HostPort(match[1] or match[2] or "0.0.0.0", int(match[3]))


Address = Annotated[HostPort, PlainValidator(_parse)]
