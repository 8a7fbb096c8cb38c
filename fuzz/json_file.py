"""A file gives runs and complaints about lines, or is refused with a `UserError`."""

import gzip
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import json_request
from samples import as_json, small_requests

from tracescore.common.errors import UserError
from tracescore.core.score import Subject
from tracescore.receiver.files import read_runs


def seeds():
    for request in small_requests():
        line = as_json(request)
        yield from (line + b"\n" + line, as_json(request, indent=1), gzip.compress(line, mtime=0))


def mutate(data, rng):
    lines = data.split(b"\n")
    index = rng.randrange(len(lines))
    if changed := json_request.mutate(lines[index], rng):
        lines[index] = changed
        return rng.choice([b"\n", b"\n", b"\r\n", b"\r", b"", b"\n\xef\xbb\xbf"]).join(lines)
    return None


def check(data):
    with NamedTemporaryFile() as file, suppress(UserError):
        file.write(data)
        file.flush()
        for run in read_runs([Path(file.name)], (), report=str.encode):
            Subject.of(run)
