"""A loopback HTTP server that records requests and answers as a test tells it to."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


class Received(NamedTuple):
    method: str
    path: str
    headers: dict
    """By lower-case name."""
    body: bytes

    def json(self):
        return json.loads(self.body)

    def spans(self):
        request = ExportTraceServiceRequest.FromString(self.body)
        return [span for group in request.resource_spans for scoped in group.scope_spans for span in scoped.spans]


class Answer(NamedTuple):
    status: int = 200
    body: bytes | dict | list = b""
    headers: dict | None = None


class StandIn:
    """Set `answer` to a function from a `Received` to an `Answer`. Use it as a context manager."""

    def __init__(self, answer=lambda _: Answer(), tls=None):
        self.answer, self.received, self.accepted = answer, [], []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stand_in, self._server.handle_error = self, lambda *_: None
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def accepted_spans(self):
        return [span for request in list(self.accepted) if request.path == "/v1/traces" for span in request.spans()]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def _respond(self):
        stand_in, headers = self.server.stand_in, {name.lower(): value for name, value in self.headers.items()}
        length = int(headers.get("content-length", 0))
        if len(body := self.rfile.read(length)) < length:
            return
        body = gzip.decompress(body) if headers.get("content-encoding") == "gzip" else body
        stand_in.received.append(request := Received(self.command, self.path, headers, body))
        status, reply, reply_headers = stand_in.answer(request)
        if status < 300:
            stand_in.accepted.append(request)
        self.send_response(status)
        if not isinstance(reply, bytes):
            reply = json.dumps(reply).encode()
            self.send_header("Content-Type", "application/json")
        for name, value in {"Content-Length": len(reply), **(reply_headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = do_PATCH = _respond  # noqa: N815 - the names that http.server calls

    def log_message(self, *_):
        pass
