"""Servers and proxies that are odd below the level of the wire."""

import base64
import socketserver
import threading
from contextlib import contextmanager

import anyio

from kintail.uploader import http as transport
from kintail.uploader.http import HttpRequest


@contextmanager
def listening(headers=b"", reads=True):
    """Yields its address, and the head and body of each request."""
    seen, over = [], threading.Event()

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            head = list(iter(lambda: self.rfile.readline().strip(), b""))
            if not reads:
                over.wait()
                return
            sizes = [int(line[15:]) for line in head if line.lower().startswith(b"content-length:")]
            seen.append((head, self.rfile.read(sum(sizes))))
            self.wfile.write(b"HTTP/1.1 200 OK\r\n%bContent-Length: 2\r\n\r\n{}" % headers)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{listener.server_address[1]}", seen
        finally:
            over.set()
            listener.shutdown()


def send(url, call, timeout=30):
    async def sending():
        async with transport.Transport(url, None, timeout) as client:
            return await client.send(call)

    return anyio.run(sending)


def test_large_body_and_odd_path_arrive_as_they_are():
    body = bytes(range(256)) * 9000
    with listening() as (address, seen):
        assert send(f"http://{address}/a{{b", HttpRequest("POST", "/s/%2E%2E/x", body)).acknowledged
    [(head, arrived)] = seen
    assert head[0] == b"POST /a%7Bb/s/%2E%2E/x HTTP/1.1"
    assert arrived == body


def test_body_that_the_server_does_not_read_is_given_up(monkeypatch):
    monkeypatch.setattr(transport, "_PIECE", 8 << 10)  # The limit on the whole request would be half an hour.
    with listening(reads=False) as (address, _):
        assert send(f"http://{address}", HttpRequest("POST", "/", bytes(64 << 20)), 0.2).problem == "no reply in time"


def test_long_and_many_headers_and_bad_cookies_are_no_failure():
    headers = b"Policy: %b\r\nSet-Cookie: a,b=1\r\n" % (b"x" * 20_000) + b"Via: relay\r\n" * 200
    with listening(headers) as (address, _):
        assert send(f"http://{address}", HttpRequest("GET", "/")).acknowledged


def test_proxy_gets_its_password_in_utf_8(monkeypatch):
    with listening() as (address, seen):
        monkeypatch.setenv("HTTP_PROXY", f"http://m%C3%A9:p%E2%82%AC@{address}")
        assert send("http://kin.example.test", HttpRequest("GET", "/")).acknowledged
    assert b"Proxy-Authorization: Basic " + base64.b64encode("mé:p€".encode()) in seen[0][0]
