"""Links between the views. All are in one folder, so these work under any path prefix."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from urllib.parse import urlencode

from tracescore.web.documents import Document
from tracescore.web.queries import PAGE_SIZE, cursor_at

_NOT_FILTERS = ("cursor", "limit", "order")


def url(page: str, /, **parameters: object) -> str:
    query = urlencode({key: value for key, value in parameters.items() if value})
    return f"./{page}?{query}" if query else f"./{page}"


@dataclass(frozen=True)
class FilteredLink:
    """Makes links that keep those of this request's filters which the other page takes too."""

    given: Mapping[str, str]
    parameters: Mapping[str, Collection[str]]
    """Of each page, by its path."""

    def __call__(self, page: str, /, **changes: object) -> str:
        """A change to None drops that filter."""
        taken = self.parameters[f"/{page}"]
        return url(page, **{key: value for key, value in (self.filters | changes).items() if key in taken})

    @property
    def filters(self) -> dict[str, object]:
        return {key: value for key, value in self.given.items() if key not in _NOT_FILTERS}


def named_call(score: Document) -> int | None:
    """The position of the tool call that a failure is about. A user's own scorer may put anything in `details`."""
    position = score["details"].get("call")
    return position if score["label"] == "fail" and type(position) is int and position > 0 else None


def call_url(score: Document) -> str:
    """The page of the run's calls that holds the `named_call`."""
    position = score["details"]["call"]
    before = (position - 1) // PAGE_SIZE * PAGE_SIZE
    page = url("run", trace_id=score["trace_id"], span_id=score["span_id"], cursor=before and cursor_at([before]))
    return f"{page}#call-{position}"
