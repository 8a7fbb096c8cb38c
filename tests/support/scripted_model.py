"""An OpenAI-compatible chat endpoint that plays a script, so that what an agent will do is known beforehand."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 100, 10
REFUSE = object()


@contextmanager
def scripted_model(scripts):
    """Yields the base URL. A question maps to its turns: `[(tool, arguments), ...]`, an answer or `REFUSE`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, reply = _reply(scripts, request["messages"])
            body = json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def _reply(scripts, messages):
    number, turns = next((n, turns) for n, (asked, turns) in enumerate(scripts.items()) if asked in str(messages))
    step = sum(message["role"] == "assistant" for message in messages)
    turn = turns[step]
    if turn is REFUSE:
        return 400, {"error": {"message": "the script refuses", "type": "invalid_request_error"}}
    if isinstance(turn, str):
        message, reason = {"content": turn}, "stop"
    else:
        calls = [
            {"id": f"call_{step}_{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
            for n, (name, given) in enumerate(turn)
        ]
        message, reason = {"content": None, "tool_calls": calls}, "tool_calls"
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    return 200, {
        "id": f"chatcmpl-{number}-{step}",
        "object": "chat.completion",
        "created": 1_800_000_000,
        "model": "gpt-4o-mini",
        "choices": [{"index": 0, "message": {"role": "assistant"} | message, "finish_reason": reason}],
        "usage": usage | {"total_tokens": INPUT_TOKENS + OUTPUT_TOKENS},
    }
