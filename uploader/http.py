"""HTTP. Only a 2xx acknowledges, and a redirect is never followed."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import aiohttp
import anyio
import anyio.lowlevel
import anyio.to_thread
import orjson
from aiohttp.http import HttpProcessingError
from yarl import URL

from ..model import clock, wire
from ..model.compression import zstd
from ..vendors.fields import table
from . import network

_LONGEST_TIMEOUT = 120.0
_SLOWEST_RATE = 32 << 10  # Bytes a second. A large body is given this much longer.
_SMALLEST_COMPRESSED = 1024
_WORTH_A_THREAD = 64 << 10
_PIECE = 128 << 10
_LONGEST_HEADER, _MOST_HEADERS = 64 << 10, 1000  # A proxy in front may add far more than the client expects.
_KEPT_OPEN = 4.0  # Seconds. Many servers close an idle connection after five, and a request could cross with that.
_LARGEST_REPLY = 64 << 10
_LONGEST_RETRY_AFTER = 3600.0
_UNTRUSTED = "its certificate is not trusted (SSL_CERT_FILE or SSL_CERT_DIR can name a private authority)"

logging.getLogger("aiohttp").addHandler(logging.NullHandler())  # It would print what a server wrote.


class HttpRequest(NamedTuple):
    """A request to make. Its path is below the server's URL, and is already escaped."""

    method: str
    path: str
    body: bytes | None = None
    tolerated: tuple[int, ...] = ()
    """Statuses that are no failure."""
    receipts: str | None = None
    """To show to a kintail server."""


class Reply(NamedTuple):
    """A server's answer, or the reason why there was none."""

    status: int | None
    """None if there was no reply."""
    problem: str = ""
    """Safe to log: it holds nothing that the server or a transcript wrote."""
    body: Mapping[str, Any] = MappingProxyType({})
    """Empty unless it was a JSON object."""
    retry_after: float | None = None
    unreachable: bool = False
    hung_up: bool = False
    is_kintail_server: bool = False

    @property
    def acknowledged(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    @property
    def is_over_limit(self) -> bool:
        """Whether a kintail server refused it for the user's quota or rate. It has then stored and lost nothing."""
        return self.is_kintail_server and self.status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.INSUFFICIENT_STORAGE)

    @property
    def fails_every_request(self) -> bool:
        """Whether the trouble is the network's, the token's or a limit's, and so not that of one stream."""
        return self.unreachable or self.status == 401 or self.is_over_limit


class Transport:
    """An HTTP client for one server."""

    def __init__(self, url: str, token: str | None, timeout: float) -> None:
        """`timeout` is the seconds of silence that end a request. It doubles each time, for a slow server's sake."""
        self.compressing = False
        self._timeout = timeout
        self._url = str(URL(url)).rstrip("/")
        # Not the session's own headers, which it would also show to a proxy.
        self._headers = {"Content-Type": "application/json; charset=utf-8", "User-Agent": "kintail"}
        self._headers |= {"Accept-Encoding": "identity"} | ({"Authorization": f"Bearer {token}"} if token else {})
        authorities, self._proxy = network.authorities(url), network.proxy_for(url)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=authorities, keepalive_timeout=_KEPT_OPEN),
            cookie_jar=aiohttp.CookieJar(unsafe=True),  # Also from a load balancer that has no name.
            auto_decompress=False,
            max_line_size=_LONGEST_HEADER,
            max_field_size=_LONGEST_HEADER,
            max_headers=_MOST_HEADERS,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.CancelScope(shield=True):
            await self._session.close()

    async def send(self, call: HttpRequest) -> Reply:
        timeout = self._timeout
        try:
            return await self._exchange(call, timeout)
        except TimeoutError:
            self._timeout = max(self._timeout, min(2 * timeout, _LONGEST_TIMEOUT))
            return Reply(None, "no reply in time")
        except aiohttp.ClientHttpProxyError as error:
            refusal = "wants a user and password in its URL" if error.status == 407 else "refused to connect"
            return Reply(None, f"the proxy {refusal}", unreachable=True)
        except aiohttp.ClientConnectorCertificateError:
            return Reply(None, _UNTRUSTED, unreachable=True)
        except aiohttp.ClientConnectorError:
            return Reply(None, "cannot connect", unreachable=True)
        except (aiohttp.ClientError, HttpProcessingError, OSError, ValueError) as error:
            return Reply(None, f"the connection failed ({type(error).__name__})", hung_up=True)

    async def _exchange(self, call: HttpRequest, silence: float) -> Reply:
        body, headers = call.body, self._headers | ({wire.RECEIPTS_HEADER: call.receipts} if call.receipts else {})
        if self.compressing and call.receipts and body and len(body) >= _SMALLEST_COMPRESSED:
            body, headers["Content-Encoding"] = await _compressed(body), "zstd"
        # A dripping reply would outlast a limit on each read alone.
        total = silence + len(call.body or b"") / _SLOWEST_RATE
        await anyio.lowlevel.checkpoint_if_cancelled()  # The client may write before it first waits.
        async with self._session.request(
            call.method,
            URL(self._url + call.path, encoded=True),  # Or an escaped dot would become a step.
            data=_LargeBody(body, silence) if body and len(body) > _PIECE else body,
            headers=headers,
            allow_redirects=False,
            proxy=self._proxy,
            timeout=aiohttp.ClientTimeout(total=total, connect=silence, sock_read=silence),
        ) as response:
            return await _read(response)


class _LargeBody(aiohttp.Payload):
    """A body that is written in pieces, each with a time limit, since aiohttp sets none on a write."""

    def __init__(self, body: bytes, timeout: float) -> None:
        super().__init__(body)
        self._content = body
        self._piece_timeout = timeout + _PIECE / _SLOWEST_RATE

    @property
    def size(self) -> int:
        return len(self._content)

    @property
    def autoclose(self) -> bool:
        return True

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return self._content.decode(encoding, errors)

    async def write(self, writer: Any) -> None:
        connection = writer.transport
        try:
            for start in range(0, len(self._content), _PIECE):
                async with asyncio.timeout(self._piece_timeout):
                    await writer.write(memoryview(self._content)[start : start + _PIECE])
                await anyio.lowlevel.checkpoint()  # Under TLS, a closed connection shows only after one.
        except (TimeoutError, asyncio.CancelledError):
            connection.abort()
            raise


async def _compressed(body: bytes) -> bytes:
    if len(body) < _WORTH_A_THREAD:
        return zstd.compress(body, 1)
    return await anyio.to_thread.run_sync(zstd.compress, body, 1)


async def _read(response: aiohttp.ClientResponse) -> Reply:
    content = b""
    while len(content) <= _LARGEST_REPLY and (piece := await response.content.readany()):
        content += piece
    body: dict[str, Any] = {}
    with suppress(orjson.JSONDecodeError):
        body = table(orjson.loads(content))
    status = response.status
    is_kintail_server = response.headers.get(wire.VERSION_HEADER) == str(wire.VERSION)
    return Reply(
        status,
        f"HTTP {status}",
        body,
        _seconds(response.headers.get("Retry-After", "")),
        is_kintail_server=is_kintail_server,
    )


def _seconds(retry_after: str) -> float | None:
    try:
        digits = retry_after.isdecimal()
        seconds = float(retry_after) if digits else parsedate_to_datetime(retry_after).timestamp() - clock.now() / 1000
    except (ValueError, OverflowError):
        return None
    return min(max(seconds, 0.0), _LONGEST_RETRY_AFTER)
