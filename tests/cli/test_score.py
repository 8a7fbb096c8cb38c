import gzip
import json
import re

import pytest

from support.commands import json_lines, tracescore
from support.telemetry import FIXTURES, fullsend_trace, otlp_json, write_traces

CORPUS = FIXTURES / "fullsend"
DOCUMENT = otlp_json(fullsend_trace().request())
LINE, PRETTY = json.dumps(DOCUMENT).encode(), json.dumps(DOCUMENT, indent=2).encode()


def score(tmp_path, content):
    (tmp_path / "traces").write_bytes(content)
    return tracescore("score", tmp_path / "traces", "--manifests", CORPUS / "manifest.yaml", "--json")


def labels(result):
    return [row["label"] for row in json_lines(result.stdout)]


def test_rows_match_those_of_fullsends_own_scorers():
    result = tracescore("score", CORPUS / "run-telemetry.jsonl", "--manifests", CORPUS / "manifest.yaml", "--json")
    rows = {(row["trace_id"], row["name"]): row for row in json_lines(result.stdout)}
    expected = json_lines((CORPUS / "expected.jsonl").read_text(encoding="utf-8"))
    assert len(rows) == len(expected)
    for wanted in expected:
        row, facts = rows[wanted["trace_id"], wanted["name"]], wanted.pop("facts")
        assert {key: value for key, value in row.items() if key not in ("explanation", "reason")} == wanted
        assert not facts or re.findall(r"\w+=\w+(?:\[.*?])?", row["explanation"]) == facts
    assert "no manifest is for the agent 'review'" in result.stderr


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + LINE + b"\r\n",
        b"\n \n" + LINE + b"\n\n",
        LINE + b"\r" + LINE,
        LINE + LINE,
        PRETTY,
        PRETTY + b"\n" + PRETTY,
        gzip.compress(PRETTY),
        b'{"resourceMetrics": []}\n' + LINE,
    ],
    ids=["bom-crlf", "blank", "cr", "joined", "pretty", "two-pretty", "gzip", "metrics"],
)
def test_files_as_people_save_them(tmp_path, content):
    result = score(tmp_path, content)
    assert labels(result) == ["pass", "pass"]
    assert "line" not in result.stderr.replace(str(tmp_path), "")


@pytest.mark.parametrize(
    "bad", [LINE[:90], b"{", b'{"resourceSpans": [', b"\0\0\0", b"INFO started", b'{"spans": []}', b"[" * 10**5]
)
def test_an_unreadable_line_costs_only_itself(tmp_path, bad):
    for content, number in ((bad + b"\n" + LINE, 1), (LINE + b"\n\n" + bad, 3)):
        result = score(tmp_path, content)
        assert (result.exit_code, labels(result)) == (0, ["pass", "pass"])
        assert f"line {number}:" in result.stderr


def test_a_cut_gzip_keeps_what_came_before(tmp_path):
    result = score(tmp_path, gzip.compress(LINE + b"\n") + gzip.compress(LINE)[:50])
    assert labels(result) == ["pass", "pass"]
    assert "cut off" in result.stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [(LINE.decode().encode("utf-16"), "UTF-8"), (b"a,b\n1,2\n", "nothing in it is OTLP"), (PRETTY[:300], "line 1")],
)
def test_a_file_that_cannot_be_read_at_all_exits_with_2(tmp_path, content, message):
    result = score(tmp_path, content)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_run_may_be_spread_over_files(tmp_path):
    trace = fullsend_trace(unmatched=True)
    for name, spans in (("a", trace.spans[:2]), ("b", trace.spans[2:])):
        (tmp_path / name).write_text(json.dumps(otlp_json(trace.request(spans))))
    result = tracescore("score", tmp_path / "b", tmp_path / "a", "--manifests", CORPUS / "manifest.yaml", "--json")
    assert labels(result) == ["pass", "fail"]


def test_telemetry_cannot_drive_the_terminal(tmp_path):
    result = tracescore("score", write_traces(tmp_path / "runs", [fullsend_trace(agent="\x1b]0;x\x07\nforged")]))
    assert r"\x1b]0;x\x07\nforged" in result.stdout
    assert "\x1b" not in result.stdout
