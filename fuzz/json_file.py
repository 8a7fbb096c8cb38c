"""A file in any format gives runs and complaints about its parts, or is refused with a `UserError`."""

import gzip
import json
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import json_request
import protobuf_request
from samples import FIXTURES, as_json, small_requests

from tracescore.common.errors import UserError
from tracescore.core.score import Subject
from tracescore.receiver.files import read_runs


def seeds():
    for request in small_requests():
        line = as_json(request)
        yield from (line + b"\n" + line, as_json(request, indent=1), gzip.compress(line, mtime=0))
        yield request.SerializeToString()
        yield line.replace(b'"resourceSpans"', b'"batches"').replace(b'"scopeSpans"', b'"instrumentationLibrarySpans"')
        yield from (b'{"%s": %s}' % (wrapper, line) for wrapper in (b"trace", b"result"))
    yield from (path.read_bytes() for path in sorted(FIXTURES.glob("file_exporter/*")))
    yield json.dumps(json.loads((FIXTURES / "jaeger.json").read_text())).encode()


def mutate(data, rng):
    if data.startswith(b"\n"):
        return protobuf_request.mutate(data, rng)
    if data.startswith(b"\0"):
        end = 4 + int.from_bytes(data[:4])
        message = protobuf_request.mutate(data[4:end], rng)
        return message and data[end:] + len(message).to_bytes(4) + message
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
