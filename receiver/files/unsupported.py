"""Formats that people may try and that are not read, known by their first bytes, each with what to do."""

import re

_UNPACK = "unpack it, and give the folder"
_EXPORT = "send the spans to a Collector as OTLP, and save them with its `file` exporter"

# These may have readable lines inside, so they are refused before any is read.
_CONTAINERS = {
    rb"\xff\xfe|\xfe\xff|\0\0\xfe\xff|([ -~\r\n]\0){4}|(\0[ -~\r\n]){4}": "UTF-16 or UTF-32 text; save it as UTF-8",
    rb"PK\x03\x04|PK\x05\x06": f"a zip archive; {_UNPACK}",
    rb".{257}ustar[\0 ]": f"a tar archive; {_UNPACK}",
    rb"7z\xbc\xaf": f"a 7z archive; {_UNPACK}",
    rb"BZh\d1AY": "compressed with bzip2; decompress it, or use gzip or zstd",
    rb"\xfd7zXZ": "compressed with xz; decompress it, or use gzip or zstd",
    rb"\x1f\x8b|\x28\xb5\x2f\xfd": "compressed twice; decompress it once",
    rb"PAR1": f"a Parquet file; {_EXPORT}",
    rb"SQLite format 3\0": "an SQLite database; `tracescore freeze` writes the runs that a ledger keeps",
    rb"version https://git-lfs": "a Git LFS pointer; fetch the file with `git lfs pull`",
}
# A damaged line of a good file could look like one of these, so they only explain a file with no readable line.
_TEXT_FORMATS = {
    rb'\A\W*\[\s*(\[\s*)?\{(?=.*"traceId")(?=.*"id"\s*:)': f"Zipkin JSON; {_EXPORT}",
    rb'"context":\s*\{\s*"trace_id"|"SpanContext":|\btraceId: \'|Activity\.TraceId:|LoggingSpanExporter'
    rb'|"severity_text":.*"dropped_attributes":': f"the output of an SDK's console exporter; {_EXPORT}",
    rb"Resource(Spans|Log) #\d": "the output of the Collector's `debug` exporter; use its `file` exporter",
    rb'\A\W*"traces"\s*:.*"rootServiceName"': "a Tempo search result, which lacks the spans; download each trace",
    rb'\A\W*\{\s*"resource"\s*:': 'OTLP JSON without its outer object; wrap each as {"resourceSpans": [...]}',
    rb"(?i)\A\W*<(!doctype )?html": "a web page, such as a sign-in page; download the trace's JSON",
}


def container(head: bytes) -> str | None:
    return next((what for pattern, what in _CONTAINERS.items() if re.match(pattern, head, re.DOTALL)), None)


def text_format(head: bytes) -> str | None:
    return next((what for pattern, what in _TEXT_FORMATS.items() if re.search(pattern, head, re.DOTALL)), None)
