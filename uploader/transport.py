"""HTTP. Only a 2xx acknowledges, and a redirect is never followed."""

import os
import ssl
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, Self

import anyio
import anyio.to_thread
import httpx2
import orjson

from ..model import clock, wire
from ..model.compression import zstd
from ..model.errors import KintailError
from ..vendors.fields import table
from .credentials import is_loopback
from .wire import Call

_MOST_PATIENCE = 120.0
_SLOWEST_RATE = 32 << 10  # Bytes a second. A large body is given this much longer.
_SMALLEST_COMPRESSED = 1024
_LARGEST_REPLY = 64 << 10
_LONGEST_RETRY_AFTER = 3600.0
_UNTRUSTED = "its certificate is not trusted (SSL_CERT_FILE or SSL_CERT_DIR can name a private authority)"


class Reply(NamedTuple):
    status: int | None
    """None if there was no reply."""
    problem: str = ""
    """Safe to log: it holds nothing that the server or a transcript wrote."""
    body: dict[str, Any] | None = None
    retry_after: float | None = None
    unreachable: bool = False
    hung_up: bool = False
    native: bool = False
    """It is from a kintail server."""

    @property
    def acknowledged(self) -> bool:
        return self.status is not None and 200 <= self.status < 300


class Transport:
    def __init__(self, url: str, token: str | None, patience: float) -> None:
        """`patience` is the seconds of silence that end a request. It doubles each time, for a slow server's sake."""
        self.compressing = False
        self._patience = patience
        self._url = url
        headers = {"Content-Type": "application/json; charset=utf-8", "User-Agent": "kintail"}
        headers |= {"Accept-Encoding": "identity"} | ({"Authorization": f"Bearer {token}"} if token else {})
        authorities = _authorities(url)
        # A transport of our own turns proxies off, which would carry a loopback token off the machine.
        direct = httpx2.AsyncHTTPTransport(verify=authorities) if is_loopback(url) else None
        try:
            self._client = httpx2.AsyncClient(
                headers=headers, verify=authorities, transport=direct, follow_redirects=False
            )
        except (ValueError, ImportError, httpx2.InvalidURL):  # Its message may hold the proxy's password.
            raise KintailError(
                "HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not an http:// or https:// URL; correct it or unset it"
            ) from None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.CancelScope(shield=True):
            await self._client.aclose()

    async def send(self, call: Call) -> Reply:
        url, patience, body, receipts = self._url + call.path, self._patience, call.body, call.receipts
        headers = {wire.RECEIPTS_HEADER: receipts} if receipts else {}
        if self.compressing and receipts and body and len(body) >= _SMALLEST_COMPRESSED:
            body, headers["Content-Encoding"] = await anyio.to_thread.run_sync(zstd.compress, body, 1), "zstd"
        try:
            # The client's own timeout is for each read, which a dripping reply would outlast.
            with anyio.fail_after(patience + len(call.body or b"") / _SLOWEST_RATE):
                async with self._client.stream(
                    call.method, url, content=body, headers=headers, timeout=patience
                ) as response:
                    return await _read(response)
        except (TimeoutError, httpx2.TimeoutException):
            self._patience = max(self._patience, min(2 * patience, _MOST_PATIENCE))
            return Reply(None, "no reply in time")
        except httpx2.ProxyError as error:
            refusal = "wants a user and password in its URL" if str(error).startswith("407") else "refused to connect"
            return Reply(None, f"the proxy {refusal}", unreachable=True)
        except httpx2.ConnectError as error:
            return Reply(
                None, _UNTRUSTED if "certificate" in str(error).lower() else "cannot connect", unreachable=True
            )
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            return Reply(None, f"the connection failed ({type(error).__name__})", hung_up=True)


def _authorities(url: str) -> ssl.SSLContext | bool:
    """The client would heed only one of the two variables, and fail on a bad one without naming it."""
    if not url.startswith("https://"):
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # It trusts no one, and is not used.
    file, folders = os.environ.get("SSL_CERT_FILE") or None, os.environ.get("SSL_CERT_DIR") or None
    try:
        return ssl.create_default_context(cafile=file, capath=folders) if file or folders else True
    except OSError:
        raise KintailError("SSL_CERT_FILE names no readable file of PEM certificates; correct it or unset it") from None


async def _read(response: httpx2.Response) -> Reply:
    content = b""
    pieces = response.aiter_raw()
    while len(content) <= _LARGEST_REPLY and (piece := await anext(pieces, None)) is not None:
        content += piece
    body = None
    with suppress(orjson.JSONDecodeError):
        body = table(orjson.loads(content))
    status = response.status_code
    native = response.headers.get(wire.VERSION_HEADER) == str(wire.VERSION)
    return Reply(status, f"HTTP {status}", body, _seconds(response.headers.get("Retry-After", "")), native=native)


def _seconds(retry_after: str) -> float | None:
    try:
        digits = retry_after.isdecimal()
        seconds = float(retry_after) if digits else parsedate_to_datetime(retry_after).timestamp() - clock.now() / 1000
    except (ValueError, OverflowError):
        return None
    return min(max(seconds, 0.0), _LONGEST_RETRY_AFTER)
