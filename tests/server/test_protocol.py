"""Requests that the HTTP parser alone would get wrong."""

import json
import socket
from contextlib import suppress

import pytest

from serving import Client
from transcripts import ClaudeSession

HEAD = b"POST /hooks/transcript HTTP/1.1\r\nHost: kintail\r\n"
MEGABYTE = b"x" * (1 << 20)


@pytest.mark.parametrize(
    "opening",
    [b"GET /", HEAD + b"Padding: ", HEAD + b"Transfer-Encoding: chunked\r\n\r\n0\r\nPadding: "],
    ids=["address", "header", "trailer"],
)
def test_endless_headers_are_cut_off_and_the_server_goes_on(served, opening):
    sent = 0
    with socket.create_connection(("127.0.0.1", served.port), timeout=60) as connection, suppress(ConnectionError):
        connection.sendall(opening)
        while sent < 64:
            connection.sendall(MEGABYTE)
            sent += 1
    assert sent < 64
    assert served.request("GET", "/healthz", headers={"Cookie": "x" * 30_000}).status_code == 200


def test_a_request_that_offers_http2_keeps_its_body(home, served):
    client, writer = Client(served, "ann"), ClaudeSession(home).ask()
    body = json.dumps({"session_id": writer.id, "lines": writer.lines()[:1], "line_numbers": [0]})
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}
    assert served.request("POST", "/hooks/transcript", client.token, offer, content=body).status_code == 200
    assert client.probe(writer)[1]["last_line_number"] == 0
