"""One request to a judge through the official client, and the one place that tells which failures are retryable."""

import json
import re
from typing import Any

import openai

from tracescore.common.clock import Clock
from tracescore.common.errors import RetryableError
from tracescore.common.numbers import as_integer
from tracescore.common.retry import retry_after
from tracescore.core.run.judge_calls import judge_traceparent
from tracescore.scorers.judge.endpoint import JudgeEndpoint, MissingKey
from tracescore.scorers.judge.prompt import Prompt
from tracescore.scorers.judge.reply import JudgeError, Reply

# Given no key, the client would send the user's OPENAI_API_KEY to whatever server this is.
_NO_KEY = "none"
_OVERFLOW = re.compile(r"context.{0,20}(length|size|window)|too (long|many tokens)|maximum.{0,30}tokens", re.IGNORECASE)
_FILTERED = re.compile(r"content.?(filter|policy)", re.IGNORECASE)


class RetryableJudgeError(JudgeError, RetryableError):
    """The judge is down, slow or throttling. Every other JudgeError is permanent."""

    def __init__(self, reason: str, message: str, retry_after: float | None = None) -> None:
        super().__init__(reason, message)
        self.retry_after = retry_after


class Client:
    """Makes single attempts, over connections that all judges share. `Callers` does the retrying."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._http = openai.DefaultHttpxClient(follow_redirects=False)

    def ask(self, endpoint: JudgeEndpoint, prompt: Prompt) -> Reply:
        began = self._clock.monotonic()
        try:
            completions = self._api(endpoint).chat.completions.with_raw_response
            body = completions.create(**_request(endpoint, prompt)).text
        except MissingKey as error:
            raise JudgeError("judge_unauthorized", str(error)) from None
        except openai.APITimeoutError:
            raise RetryableJudgeError(
                "judge_timeout", f"the judge did not answer within {endpoint.timeout:g} s"
            ) from None
        except openai.APIConnectionError:
            raise RetryableJudgeError("judge_unavailable", "the judge cannot be reached") from None
        except openai.APIStatusError as error:
            raise self._classify(error) from None
        return _read_completion(body, endpoint, prompt, round((self._clock.monotonic() - began) * 1000))

    def _api(self, endpoint: JudgeEndpoint) -> openai.OpenAI:
        key = endpoint.api_key() or _NO_KEY
        common: dict[str, Any] = {
            "api_key": key,
            "timeout": endpoint.timeout,
            "max_retries": 0,
            "http_client": self._http,
        }
        if endpoint.azure_api_version:
            return openai.AzureOpenAI(
                azure_endpoint=endpoint.base_url, api_version=endpoint.azure_api_version, **common
            )
        return openai.OpenAI(base_url=endpoint.base_url, **common)

    def _classify(self, error: openai.APIStatusError) -> JudgeError:
        status, body = error.status_code, error.response.text[:4000]
        answered = f"the judge answered HTTP {status}"
        if status == 413 or (status != 429 and _OVERFLOW.search(body)):
            return JudgeError("judge_context_overflow", f"{answered}: the run is too long; lower max_prompt_characters")
        if status in (408, 409, 429) or status >= 500:
            delay = retry_after(error.response.headers.get("retry-after"), self._clock.time())
            return RetryableJudgeError("judge_throttled" if status == 429 else "judge_unavailable", answered, delay)
        if status in (401, 403):
            return JudgeError("judge_unauthorized", f"{answered}; check its key")
        if _FILTERED.search(body):
            return JudgeError("judge_refusal", f"{answered}: its content filter refused the run")
        return JudgeError("judge_rejected", f"{answered}; check {_suspect_setting(status, body)}")


def _request(endpoint: JudgeEndpoint, prompt: Prompt) -> dict[str, Any]:
    formats = {
        "json_schema": {
            "type": "json_schema",
            "json_schema": {"name": "verdict", "strict": True, "schema": prompt.reply_schema},
        },
        "json_object": {"type": "json_object"},
    }
    request = {
        "model": endpoint.model,
        "messages": [{"role": "system", "content": prompt.system}, {"role": "user", "content": prompt.user}],
        "response_format": formats.get(endpoint.structured_output),
        "temperature": endpoint.temperature,
        "max_completion_tokens": endpoint.max_output_tokens,
        "extra_headers": {"traceparent": judge_traceparent()},
    }
    return {key: value for key, value in request.items() if value is not None}


def _suspect_setting(status: int, body: str) -> str:
    """The server's own words are not passed on, since they may quote the key or the run."""
    clues = {"response_format": "structured_output", "json_schema": "structured_output", "temperature": "temperature"}
    clues["max_completion_tokens"] = "max_output_tokens"
    named = next((setting for clue, setting in clues.items() if clue in body), None)
    return named or ("structured_output, model and base_url" if status in (400, 422) else "base_url and model")


def _read_completion(body: str, endpoint: JudgeEndpoint, prompt: Prompt, latency_ms: int) -> Reply:
    try:
        completion = json.loads(body)
        choice, usage = completion["choices"][0], completion.get("usage") or {}
        text = choice["message"].get("content") or ""
        return Reply(
            text=text if isinstance(text, str) else "",
            finish_reason=str(choice.get("finish_reason")),
            refused=bool(choice["message"].get("refusal")),
            model=str(completion.get("model") or endpoint.model),
            input_tokens=_tokens(usage.get("prompt_tokens"), prompt.system + prompt.user),
            output_tokens=_tokens(usage.get("completion_tokens"), str(text)),
            latency_ms=latency_ms,
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise JudgeError("judge_unreadable", "the judge's answer is not a chat completion; check base_url") from None


def _tokens(reported: object, text: str) -> int:
    """Estimated where the server reports none, so that the budget still holds."""
    count = as_integer(reported)
    return count if count is not None and 0 <= count < 2**31 else len(text) // 4
