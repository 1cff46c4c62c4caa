"""An OpenAI-compatible server for tests, whose `answer` decides each reply."""

import json
import re
from contextlib import closing
from http.server import BaseHTTPRequestHandler

from graft.arms.registry import parse_arm
from graft.backends.endpoint import Endpoint
from graft.backends.replies import Reply
from graft.endings import Endings
from graft.records import Problem

KEY = "sk-test-0123456789abcdef"
CAP = 100
PROBLEM = Problem("p", "Say 1.", "1")


def completion(text, reason="stop", **message):
    choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant", "content": text, **message}}
    return 200, {"choices": [choice], "usage": {"completion_tokens": 7}}


def right(body):
    return completion(f"\\boxed{{{int(re.search(r'[0-9]+', body['messages'][-1]['content'])[0]) % 4}}}")


def refusal(message, status=400):
    return status, {"error": {"message": message}}


def event(reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}


def encoded(data):
    return b"data: " + (data if isinstance(data, bytes) else json.dumps(data, ensure_ascii=False).encode()) + b"\n\n"


def as_stream(reply):
    """A whole reply's events, with three characters in each."""
    for choice in reply["choices"]:
        message = choice.get("message") or {"content": choice["text"]}
        for name in ("reasoning_content", "reasoning", "content"):
            for piece in re.findall(r"(?s).{1,3}", message.get(name) or ""):
                yield encoded(event(**{name: piece}))
        yield encoded(event(choice["finish_reason"]))
    yield encoded(reply | {"choices": []})
    yield encoded(b"[DONE]")


def ask(study, problem=PROBLEM, arm="sample:0", **settings):
    with closing(Endpoint(study.replace(**{"max_new_tokens": CAP, "retries": 0, **settings}))) as endpoint:
        return endpoint.request(problem, parse_arm(arm)).result(60)


def read(body):
    reply = Reply(Endings())
    reply.add(body, streamed=False)
    return reply.completion(CAP)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.seen.append({**body, "key": self.headers["Authorization"]})
            server.headers.append(str(self.headers))
            server.busy += 1
            server.most = max(server.most, server.busy)
        status, reply = server.answer(body)
        with server.lock:
            server.busy -= 1
        if isinstance(reply, dict):
            streams = status == 200 and server.streams and body.get("stream") and "choices" in reply
            reply = as_stream(reply) if streams else [json.dumps(reply).encode()]
        self.send_response(status)
        self.send_header("Retry-After", "0.01")
        self.send_header("Location", f"{server.url}/moved")
        self.end_headers()
        for chunk in reply:
            self.wfile.write(chunk)

    def do_GET(self):
        server = self.server
        server.headers.append(str(self.headers))
        found = {"/openapi.json": server.schema, "/v1/models": server.card and {"data": [server.card]}}.get(self.path)
        self.send_response(200 if found else 404)
        self.end_headers()
        self.wfile.write(json.dumps(found).encode())

    def log_message(self, *_):
        pass
