"""The kinds of destination that a config file may name. To add one, add its settings to the union."""

from typing import Annotated

from pydantic import Field

from tracescore.exporter.langfuse import LangfuseSettings
from tracescore.exporter.mlflow import MlflowSettings
from tracescore.exporter.otlp import OtlpSettings
from tracescore.exporter.phoenix import PhoenixSettings

AnyDestination = Annotated[
    OtlpSettings | PhoenixSettings | MlflowSettings | LangfuseSettings, Field(discriminator="type")
]
