"""An OpenAI-compatible server for tests, whose `answer` decides each reply."""

import json
import re
import time
from http.server import BaseHTTPRequestHandler

KEY = "sk-test-0123456789abcdef"


def completion(text, reason="stop", **message):
    choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant", "content": text, **message}}
    return 200, {"choices": [choice], "usage": {"completion_tokens": 7}}


def right(body):
    return completion(f"\\boxed{{{int(re.search(r'[0-9]+', body['messages'][-1]['content'])[0]) % 4}}}")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.seen.append({**body, "key": self.headers["Authorization"]})
            server.busy += 1
            server.most = max(server.most, server.busy)
        time.sleep(0.01)
        status, reply = server.answer(body)
        with server.lock:
            server.busy -= 1
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "0.01")
        self.end_headers()
        for chunk in [json.dumps(reply).encode()] if isinstance(reply, dict) else reply:
            self.wfile.write(chunk)

    def do_GET(self):
        self.send_response(200 if self.server.schema else 404)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(self.server.schema).encode())

    def log_message(self, *_):
        pass
