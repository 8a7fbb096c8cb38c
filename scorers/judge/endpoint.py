"""A manifest's `judge`: which model to ask, and how hard."""

import os
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from tracescore.common.options import Duration, HttpUrl, Options, RelativePath, host_of

_SHAPE_THE_VERDICT = {"model", "structured_output", "temperature", "max_output_tokens", "max_prompt_characters"}


class MissingKey(Exception):
    pass


class JudgeEndpoint(Options):
    base_url: HttpUrl = Field(description="An OpenAI-compatible API, usually ending in /v1; for Azure, the resource.")
    model: str = Field(min_length=1, description="The model, or Azure's deployment.")
    azure_api_version: str | None = Field(None, description="Set it to call an Azure deployment.")
    api_key_env: str | None = Field(None, pattern=r"^[A-Za-z_]\w*$", description="The variable that holds the key.")
    api_key_file: RelativePath | None = Field(None, description="The file that holds the key; read for every call.")

    structured_output: Literal["json_schema", "json_object", "none"] = "json_schema"
    temperature: float | None = Field(None, ge=0, le=2, description="Not sent by default: some models refuse it.")
    max_output_tokens: int | None = Field(4096, ge=1)
    max_prompt_characters: int = Field(120_000, ge=2000, description="A longer run is shortened to this.")

    concurrency: int = Field(4, ge=1, le=64)
    requests_per_minute: float | None = Field(None, gt=0)
    daily_tokens: int | None = Field(None, ge=0, description="Per UTC day. Past it, scores are `error`.")
    queue_limit: int = Field(10_000, ge=1, description="Scores that may wait. Past it, they are `error`.")
    timeout: Duration = Field(60.0, gt=0, description="For one request.")
    wait_out: Duration = Field(900.0, description="How long an outage may last before scores become `error`.")

    @model_validator(mode="after")
    def _one_key(self) -> Self:
        if self.api_key_env and self.api_key_file:
            raise ValueError("give 'api_key_env' or 'api_key_file', not both")
        return self

    @property
    def name(self) -> str:
        """Measurements whose judges have the same name share a queue and its limits."""
        return f"{self.model}@{host_of(self.base_url)}"

    def rules(self) -> dict[str, Any]:
        """The settings that can change a verdict. Keys and limits cannot."""
        return self.model_dump(mode="json", include=_SHAPE_THE_VERDICT, exclude_defaults=True)

    def api_key(self) -> str | None:
        if self.api_key_file:
            try:
                key = self.api_key_file.read_text(encoding="utf-8-sig", errors="replace").strip()
            except OSError as error:
                raise MissingKey(f"cannot read the judge's api_key_file: {error.strerror}") from None
        elif self.api_key_env:
            key = os.environ.get(self.api_key_env, "").strip()
        else:
            return None
        if not key or not key.isascii() or not key.isprintable():
            # The variable is not named, in case the key itself was pasted in its place.
            source = "file that api_key_file" if self.api_key_file else "variable that api_key_env"
            raise MissingKey(f"the {source} names does not hold a key")
        return key
