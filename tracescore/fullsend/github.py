"""Reading one of fullsend's stock manifests through GitHub's API, at the commit that the release tag names."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote

import requests

from tracescore.common.background import in_background
from tracescore.common.yaml_file import MAX_BYTES
from tracescore.exporter.transport.http_client import read_body

REPOSITORY, TAG = "fullsend-ai/agents", "v0"
FETCH_SECONDS = 20.0
MAX_TAG_DEPTH = 5

_ADVICE = {
    401: "check the token in GH_TOKEN or GITHUB_TOKEN",
    **dict.fromkeys((403, 429), "probably rate-limited; a token in GH_TOKEN or GITHUB_TOKEN raises the limit"),
    404: "it does not exist",
}


class NotFetched(Exception):
    """The message is logged, so it quotes neither the token nor a reply."""


class Fetched(NamedTuple):
    commit: str
    content: bytes


def fetch(path: str, environment: Mapping[str, str], seconds: float = FETCH_SECONDS) -> Fetched:
    """Raises NotFetched."""
    repository = _Repository(environment)
    try:
        return in_background(lambda: repository.read(path)).result(seconds)
    except TimeoutError:
        raise NotFetched(f"no whole answer within {seconds:g} s") from None


class _Repository:
    """Every address is built here and no redirect is followed, so the token stays with the one host."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._api = environment.get("GITHUB_API_URL", "").strip().rstrip("/") or "https://api.github.com"
        token = environment.get("GH_TOKEN", "").strip() or environment.get("GITHUB_TOKEN", "").strip()
        if not token.isascii() or not token.isprintable():
            raise NotFetched("the token in GH_TOKEN or GITHUB_TOKEN must be one line of ASCII text")
        self._headers = {"User-Agent": "tracescore"} | ({"Authorization": f"Bearer {token}"} if token else {})

    def read(self, path: str) -> Fetched:
        commit = self._tagged_commit()
        return Fetched(commit, self._get(f"contents/{quote(path)}?ref={commit}", "application/vnd.github.raw+json"))

    def _tagged_commit(self) -> str:
        route = f"git/ref/tags/{TAG}"
        for _ in range(MAX_TAG_DEPTH):
            match _parsed(self._get(route, "application/vnd.github+json")):
                case {"object": {"type": "commit", "sha": str(sha)}} if _is_object_id(sha):
                    return sha
                case {"object": {"type": "tag", "sha": str(sha)}} if _is_object_id(sha):
                    route = f"git/tags/{sha}"  # An annotated tag is an object of its own.
                case _:
                    break
        raise NotFetched(f"the tag {TAG} does not lead to a commit")

    def _get(self, route: str, media_type: str) -> bytes:
        url, headers = f"{self._api}/repos/{REPOSITORY}/{route}", self._headers | {"Accept": media_type}
        try:
            with requests.get(url, headers=headers, timeout=FETCH_SECONDS, allow_redirects=False, stream=True) as reply:
                if (status := reply.status_code) != 200:
                    raise NotFetched(f"{REPOSITORY}/{route}: HTTP {status}: {_ADVICE.get(status, 'unexpected')}")
                body = read_body(reply, MAX_BYTES)
        except (OSError, ValueError) as error:
            raise NotFetched(f"cannot reach GitHub's API ({type(error).__name__}); see GITHUB_API_URL") from None
        if len(body) > MAX_BYTES:
            raise NotFetched("the reply is larger than the limit of 1 MiB")
        return body


def _parsed(body: bytes) -> object:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def _is_object_id(text: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", text))
