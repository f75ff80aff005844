"""A loopback server that acknowledges everything. It shares the cores with the sender, so it parses no JSON."""

import re
import socketserver
import threading
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any, Self

MARK = "livemark"
_MARKS = re.compile(rf"{MARK}\d+x".encode())


def wire_id(name: str) -> str:
    return name.replace("-", "")


def _field(body: bytes, start: bytes, end: bytes) -> str:
    """A key inside a transcript line cannot match, since its quotes are escaped."""
    at = body.find(start, 0, 200)
    at = body.rfind(start) if at < 0 else at
    return "" if at < 0 else body[at + len(start) : body.index(end, at + len(start))].decode()


class Sink(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.lines: defaultdict[tuple[str, str], set[int]] = defaultdict(set)  # By root and child.
        self.sizes: list[int] = []
        self.marks: dict[str, tuple[float, tuple[str, str]]] = {}

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: Any) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, method: str, path: str, body: bytes) -> tuple[int, bytes]:
        now = time.monotonic()
        if path == "/hooks/transcript":
            stream = _field(body, b'"session_id":"', b'"'), _field(body, b'"agent_id":"', b'"')
            self.lines[stream].update(map(int, _field(body, b'"line_numbers":[', b"]").split(",")))
            self.sizes.append(len(body))
            for mark in _MARKS.findall(body) if MARK.encode() in body else ():
                self.marks.setdefault(mark.decode(), (now, stream))
        if method != "GET":
            return 200, b"{}"
        if path == "/auth/config":
            return 200, b'{"provider":"None"}'
        probe = re.match(r"/api/sessions/([^/]+)/last-line(?:\?agentId=([^&]+))?", path)
        held = probe and self.lines.get((probe[1], probe[2] or ""))
        return (200, b'{"last_line_number":%d}' % max(held)) if held else (404, b"{}")


class _Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True
    server: Sink

    def handle(self) -> None:
        with suppress(ConnectionError):
            while request := self.rfile.readline().decode().split():
                size = 0
                while header := self.rfile.readline().strip().lower():
                    if header.startswith(b"content-length:"):
                        size = int(header[15:])
                if len(body := self.rfile.read(size)) < size:
                    return
                status, reply = self.server.answer(request[0], request[1], body)
                head = b"HTTP/1.1 %d -\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
                self.wfile.write(head % (status, len(reply)) + reply)
