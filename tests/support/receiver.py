"""A loopback server for the upload wire. It logs what it applied, and judges the order from that log."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

DROP = "drop the request"
MUTE = "apply the request, and drop the reply"


class Seen(NamedTuple):
    route: str
    stream: tuple
    body: dict
    size: int
    authorization: str | None


def address(writer):
    root, own = (name.replace("-", "") for name in (writer.root.id, writer.id))
    return root, own if writer.parent else None


class Receiver(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.fault = lambda seen: None
        """Returns None, a status, a (status, headers) pair, DROP or MUTE."""
        self.provider = "None"
        self.vendors = []
        self.probe_extras = {}
        self.lock = threading.Lock()
        self.wipe()

    def wipe(self):
        self.seen, self.breaches, self.held, self.started, self.open, self.closed_at = [], [], {}, set(), set(), {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose here."""

    def lines(self, writer):
        return list(self.held.get(address(writer), {}).values())

    def routes(self, writer):
        return [seen.route for seen in self.seen if seen.stream == address(writer) and seen.route != "last-line"]

    def has_all_of(self, *writers):
        """Every line, once and in order, and closed after the last."""
        assert self.breaches == []
        return all(self.lines(w) == w.lines() and self.closed_at.get(address(w)) == len(w.lines()) for w in writers)

    def ever_saw(self, text):
        return any(text in json.dumps([seen.stream, seen.body]) for seen in self.seen)

    def apply(self, seen, acknowledged):
        route, stream = seen.route, seen.stream
        held, root = self.held.setdefault(stream, {}), (stream[0], None)
        if route == "last-line":
            return (200, {"last_line_number": max(held)} | self.probe_extras) if held else (404, {})
        if route == "session-start" and root in self.started:
            self.breaches.append("an acknowledged session-start was repeated")
        if route != "session-start" and not {root, root if route == "subagent-start" else stream} <= self.started:
            self.breaches.append(f"{route} before an acknowledged start")
        if route == "session-end" and any(other[0] == stream[0] and other[1] for other in self.open):
            self.breaches.append("session-end before a child's stop")
        if route.endswith("start") and acknowledged:
            self.started.add(stream)
            self.open.add(stream)
        if route == "transcript":
            self.open.add(stream)
            for number, line in zip(seen.body["line_numbers"], seen.body["lines"], strict=True):
                if not isinstance(json.loads(line), dict):
                    self.breaches.append("a line is no JSON object")
                if number > max(held, default=-1):
                    held[number] = line
        if route in ("subagent-stop", "session-end") and acknowledged:
            self.open.discard(stream)
            self.closed_at[stream] = len(held)
        return 200, {}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        url, server = urlsplit(self.path), self.server
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body, parts = json.loads(content or "{}"), url.path.split("/")
        if parts[1] == "auth":
            return self.answer(200, {"provider": server.provider, "kintail": {"vendors": server.vendors}})
        if parts[1] == "api":
            route, stream = parts[4], (parts[3], parse_qs(url.query).get("agentId", [None])[0])
        else:
            route, stream = parts[2], (body["session_id"], body.get("agent_id"))
        seen = Seen(route, stream, body, len(content), self.headers.get("Authorization"))
        server.seen.append(seen)
        fault = server.fault(seen)
        with server.lock:
            outcome = server.apply(seen, acknowledged=fault is None) if fault in (None, MUTE) else None
        if fault in (DROP, MUTE):
            self.close_connection = True
            return None
        status, headers = fault if isinstance(fault, tuple) else (fault, {})
        return self.answer(*outcome) if outcome else self.answer(status, {}, headers)

    do_POST = do_PUT = do_GET

    def answer(self, status, body, headers=None):
        content = json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(content)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)
