"""The kinds of destination that a config file may name. To add one, add its settings to the union."""

from typing import Annotated

from pydantic import Field

from tracescore.exporter.destinations.langfuse import LangfuseSettings
from tracescore.exporter.destinations.mlflow import MlflowSettings
from tracescore.exporter.destinations.otlp import OtlpSettings
from tracescore.exporter.destinations.phoenix import PhoenixSettings

AnyDestination = Annotated[
    OtlpSettings | PhoenixSettings | MlflowSettings | LangfuseSettings, Field(discriminator="type")
]
