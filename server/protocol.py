"""uvicorn's HTTP protocol on the httptools parser, with two things that only its slower parser has."""

import asyncio

from httptools import HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_LONGEST_HEAD = 64 << 10  # Bytes that may arrive without ending the headers or adding to the body.


class HttpProtocol(HttpToolsProtocol):
    """Bounds a request's headers, and ignores an offer to upgrade the connection.

    Endless headers need no token, and would fill the memory. Java's client offers HTTP/2 with every request, and
    httptools would drop such a request's body.
    """

    _unfinished = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        super().connection_made(transport)
        self.parser = self._parser = _Parser(self)

    def data_received(self, data: bytes) -> None:
        self._unfinished += len(data)
        super().data_received(data)
        if self._unfinished > _LONGEST_HEAD and not self.transport.is_closing():
            self.send_400_response("The request's headers are too long.")

    def on_headers_complete(self) -> None:
        self._unfinished, parser = 0, self._parser
        if parser.should_upgrade() and any(name == b"upgrade" for name, _ in self.headers):
            start = b"%s %s HTTP/%s\r\n" % (parser.get_method(), self.url, parser.get_http_version().encode())
            kept = (b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade")
            parser.plain_head = b"".join((start, *kept, b"\r\n"))
        else:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unfinished = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self._parser.plain_head:
            super().on_message_complete()


class _Parser(HttpRequestParser):
    plain_head = b""
    """The head of a request that offers an upgrade, without the offer. The request is read again from it."""

    def feed_data(self, data: bytes) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        while True:
            try:
                return super().feed_data(data)
            except HttpParserUpgrade as upgrade:
                if not self.plain_head:
                    raise
                data, self.plain_head = self.plain_head + data[upgrade.args[0] :], b""
