"""Servers on loopback that stand in for a webhook's receiver, and for Grafana as its HTTP API docs describe it."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit


class Received(NamedTuple):
    method: str
    path: str
    headers: Any
    body: Any


class Receiver:
    """Takes anything, after it has given each of `refusals`: a status, and headers."""

    def __init__(self):
        self.taken, self.refused, self.refusals = [], [], []
        self.answering = threading.Event()
        self.answering.set()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                body = json.loads(data) if self.headers.get("Content-Type") == "application/json" else data
                status, headers, reply = receiver.handle(Received(self.command, self.path, self.headers, body))
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(json.dumps(reply).encode())

            do_GET = do_POST = do_PATCH = do_DELETE = answer

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # A client that has timed out is gone before its answer.
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02]).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def bodies(self):
        return [each.body for each in self.taken]

    def handle(self, request):
        if self.refusals:
            self.refused.append(request)
            return *self.refusals.pop(0), {"message": "refused"}
        self.taken.append(request)
        return self.serve(request)

    def serve(self, _):
        self.answering.wait()
        return 200, {"Content-Type": "text/html"}, {}


class Grafana(Receiver):
    """While `answering` is clear, a create hangs: after it has written, or with `writes_late`, before."""

    def __init__(self):
        super().__init__()
        self.annotations, self.token, self.writes_late, self._ids = {}, "glsa_example", False, count(1)

    def serve(self, request):
        url, body = urlsplit(request.path), request.body
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            return 401, {}, {"message": "Unauthorized"}
        if (request.method, url.path) == ("GET", "/api/annotations"):
            tags = set(parse_qs(url.query).get("tags", []))  # Several tags must all match.
            return 200, {}, [each for each in self.annotations.copy().values() if tags <= set(each["tags"])][::-1]
        if request.method != "DELETE" and not self._valid(body):
            return 400, {}, {"message": "bad request data"}
        if (request.method, url.path) == ("POST", "/api/annotations"):
            if self.writes_late:
                self.writes_late = False
                self.answering.wait()
                return self._create(body)
            answer = self._create(body)
            self.answering.wait()
            return answer
        number = int(match[1]) if (match := re.fullmatch(r"/api/annotations/(\d+)", url.path)) else None
        if number not in self.annotations:
            return 404, {}, {"message": "Not found"}
        if request.method == "DELETE":
            del self.annotations[number]
            return 200, {}, {"message": "Annotation deleted"}
        self.annotations[number] = self.annotations[number] | body
        return 200, {}, {"message": "Annotation patched"}

    def _create(self, body):
        number = next(self._ids)
        self.annotations[number] = {"id": number, "alertId": 0, "dashboardId": 0, "panelId": 0, "data": {}} | body
        return 200, {}, {"message": "Annotation added", "id": number}

    @staticmethod
    def _valid(body):
        kinds = {"time": int, "timeEnd": int, "text": str, "tags": list}
        return isinstance(body, dict) and body.get("text") and all(type(v) is kinds.get(k) for k, v in body.items())
