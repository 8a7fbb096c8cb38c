"""The kinds of destination that a config file may name. To add one, add its settings to the union."""

from typing import Annotated

from pydantic import Field

from tracescore.exporter.otlp import OtlpSettings

AnyDestination = Annotated[OtlpSettings, Field(discriminator="type")]
