"""A crash at any point loses nothing and repeats nothing."""

import itertools
import os
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

from prometheus_client import CollectorRegistry

from support.commands import json_lines
from support.pipeline import Pipeline
from support.telemetry import fullsend_trace
from tracescore.exporter.delivery import Delivery
from tracescore.exporter.delivery_metrics import DeliveryMetrics
from tracescore.exporter.destinations.jsonl import JsonlFile
from tracescore.store.sqlite import Database


class Crash(BaseException):
    pass


class Fuse:
    """Crashes at the nth of: just before a commit, just after one, a file's sync, or a rotation's rename."""

    def __init__(self, monkeypatch):
        self.left = None
        writing, rename = Database.writing, Path.rename

        @contextmanager
        def fused_writing(database):
            with writing(database) as transaction:
                yield transaction
                self.burn()
            self.burn()

        monkeypatch.setattr(Database, "writing", fused_writing)
        monkeypatch.setattr(Path, "rename", lambda path, target: (rename(path, target), self.burn()))
        monkeypatch.setattr(os, "fsync", lambda _: self.burn())

    def burn(self):
        if self.left is not None:
            self.left -= 1
            if self.left == -1:
                raise Crash


def deliver(service):
    rows, metrics = JsonlFile(service.folder, rotate_bytes=100), DeliveryMetrics(CollectorRegistry())
    delivery = Delivery("backend", rows, service.ledger.outbox, metrics, service.clock)
    while delivery.send_next_batch():
        pass


def test_a_crash_at_each_commit_point_and_during_rotation(tmp_path, monkeypatch):
    fuse, trace = Fuse(monkeypatch), fullsend_trace()
    first = len(trace.spans)
    second_root = trace.fullsend(parent=trace.root, unmatched=True)
    steps = [
        lambda service: service.send(trace, trace.spans[: first + 2]),
        lambda service: service.wait(2),
        deliver,
        lambda service: service.send(trace, trace.spans[first + 2 :]),
        lambda service: service.wait(4),
        deliver,
    ]
    expected = {(trace.root.span_id.hex(), "pass"): 2} | {
        (second_root.span_id.hex(), label): 1 for label in ("pass", "fail")
    }
    for point in itertools.count():
        (folder := tmp_path / str(point)).mkdir()
        with closing(Pipeline(folder, limits={"journal_size": 2000})) as service:
            fuse.left = point
            for step in steps:
                try:
                    step(service)
                except Crash:
                    service.crash()
                    step(service)
            crashed, fuse.left = fuse.left < 0, None
            assert service.buffer.state().traces == 0
        rows = [row for path in folder.glob("*.jsonl") for row in json_lines(path.read_text())]
        assert Counter((row["span_id"], row["label"]) for row in rows) == expected, f"crash point {point}"
        if not crashed:
            break
    assert point > 20
