"""What the English words in a name suggest that a tool does. Telemetry has nothing better to go by."""

import re
from functools import lru_cache


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_READING = _set(
    "get list find search read fetch query lookup look check describe show view retrieve count calculate compute "
    "validate verify inspect preview estimate is has can"
)
_CREATING = _set(
    "create add insert new register write put save store upsert upload import make generate define open start spawn "
    "launch provision record log set emit publish submit send schedule place enqueue init initialize begin"
)
_CHANGING = _set(
    "create add insert register write put save upsert upload provision set publish update edit modify change patch "
    "replace rename move delete remove drop cancel send submit book reserve buy purchase pay charge refund return "
    "exchange transfer approve reject assign grant revoke enable disable suspend resume reset restart stop terminate "
    "scale deploy rollback apply merge push close archive schedule subscribe unsubscribe"
)
_RUNNING = _set(
    "bash sh shell powershell terminal cmd command exec execute run repl interpreter python sandbox test tests "
    "pytest lint build compile kubectl"
)
_EXPLORING = _set(
    "file files dir directory folder path ls cat glob grep editor url web http fetch browse browser navigate click "
    "scrape crawl sql"
)


@lru_cache(maxsize=1024)
def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(name))


def words_in(name: str) -> tuple[str, ...]:
    """`getOrder`, `get_order` and `get-order` have the same."""
    return _words(name[-200:])


def changes_something(name: str) -> bool:
    return _first_verb(name, _CHANGING) in _CHANGING


def creates_something(name: str) -> bool:
    # `track_order` looks one up.
    return _first_verb(name, _CHANGING | _CREATING) in _CREATING or words_in(name)[-2:] == ("track", "event")


def runs_programs(name: str) -> bool:
    """Its failure is the program's, and running a failing program again is how one is mended."""
    return not _RUNNING.isdisjoint(words_in(name)) and not changes_something(name)


def explores(name: str) -> bool:
    """With files, pages and queries, trial and error is the normal way to work."""
    words = words_in(name)
    return not _EXPLORING.isdisjoint(words) or words in (("read",), ("edit",), ("write",), ("apply", "patch"))


def _first_verb(name: str, verbs: frozenset[str]) -> str | None:
    """The first, since a later one may be a noun, as in `get_refund`."""
    return next((word for word in words_in(name) if word in _READING or word in verbs), None)
