"""Receive a request's body, inflate it and parse it, each within a bound on memory."""

import asyncio
import re
import zlib
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple, TypeVar

import anyio
import msgspec
from starlette.requests import ClientDisconnect, Request

from ..model.compression import zstd
from ..model.json_size import structure_size
from .refusal import RefusalError

LARGEST_BODY = 32 << 20
ENCODINGS = ("zstd", "gzip")

_SMALL_BODY = 256 << 10
_LARGE_AT_ONCE = 2  # For each user, so that one who sends slowly holds up nobody else.
_LARGEST_STRUCTURE = 32 << 20  # Three times that of a batch with the most lines.
_SURELY_SMALL = 128 << 10  # No shorter body has so large a structure.
_SILENCE = 60.0  # Seconds.
_TOO_LARGE = f"the body is over the limit of {LARGEST_BODY >> 20} MiB"
_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 25}
# An escaped backslash, a surrogate pair, or (the group) half of one.
_ESCAPE = re.compile(rb"\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f]\w\w))", re.IGNORECASE)

T = TypeVar("T")


class Body(NamedTuple):
    """A body as it arrived. It is parsed only when its turn to write has come, so that few are inflated at once."""

    content: bytes
    encoding: str

    @property
    def is_small(self) -> bool:
        return len(self.content) <= _SMALL_BODY

    def parse(self, kind: type[T]) -> T:
        content = _inflated(self.content, self.encoding)
        try:
            return _decoded(content, kind)
        except (msgspec.DecodeError, UnicodeError):  # Invalid UTF-8 or a lone surrogate must not cost the batch.
            content = _repaired(content)
        try:
            return _decoded(content, kind)
        except msgspec.DecodeError:
            raise RefusalError(400, "the body is not valid JSON") from None


class Bodies:
    """Receives bodies. A user's further large ones stay unread, in the network's buffers, until one is done with."""

    def __init__(self) -> None:
        self._large: defaultdict[str, anyio.Semaphore] = defaultdict(lambda: anyio.Semaphore(_LARGE_AT_ONCE))

    @asynccontextmanager
    async def receive(self, request: Request, owner: str) -> AsyncGenerator[Body]:
        encoding = request.headers.get("Content-Encoding", "identity").strip().lower()
        if encoding not in ("identity", *ENCODINGS):
            raise RefusalError(415, f"Content-Encoding must be {' or '.join(ENCODINGS)}, or absent")
        if int(request.headers.get("Content-Length", 0)) > LARGEST_BODY:
            raise RefusalError(413, _TOO_LARGE)
        async with AsyncExitStack() as held:
            yield Body(await self._read(request, owner, held), encoding)

    async def _read(self, request: Request, owner: str, held: AsyncExitStack) -> bytes:
        content, pieces = bytearray(), request.stream()
        try:
            while len(content) <= LARGEST_BODY:
                async with asyncio.timeout(_SILENCE):
                    piece = await anext(pieces, None)
                if piece is None:
                    return bytes(content)
                if len(content) <= _SMALL_BODY < len(content) + len(piece):
                    await held.enter_async_context(self._large[owner])
                content += piece
        except (TimeoutError, ClientDisconnect):
            raise RefusalError(408, "the body did not arrive in full") from None
        raise RefusalError(413, _TOO_LARGE)


def _inflated(content: bytes, encoding: str) -> bytes:
    if encoding == "identity":
        return content
    inflater = zstd.ZstdDecompressor(options=_WINDOW) if encoding == "zstd" else zlib.decompressobj(wbits=31)
    try:
        inflated = inflater.decompress(content, LARGEST_BODY + 1)
    except (zstd.ZstdError, zlib.error):
        raise RefusalError(400, f"the body is not valid {encoding}") from None
    if len(inflated) > LARGEST_BODY:
        raise RefusalError(413, f"{_TOO_LARGE} once it is decompressed")
    if not inflater.eof or inflater.unused_data:
        raise RefusalError(400, f"the body is not one whole {encoding} frame")
    return inflated


def _decoded(content: bytes, kind: type[T]) -> T:
    if len(content) > _SURELY_SMALL and structure_size(content) > _LARGEST_STRUCTURE:
        raise RefusalError(413, "the body holds far more JSON values than a request needs")
    try:
        return msgspec.json.decode(content, type=kind)
    except msgspec.ValidationError as error:
        raise RefusalError(400, _explained(error)) from None
    except RecursionError:
        raise RefusalError(400, "the body is nested too deeply") from None


def _explained(error: msgspec.ValidationError) -> str:
    """msgspec's complaint, with the key first and without the value that it quotes for a wrong choice."""
    complaint, located, path = str(error).rpartition(" - at `$")
    if not located:
        return f"the body: {error}"
    return f"{path.strip('.`')}: {'not one of the known values' if complaint.startswith('Invalid') else complaint}"


def _repaired(content: bytes) -> bytes:
    """The body without a byte order mark, and with invalid UTF-8 and lone surrogates replaced."""
    repaired = bytearray(content.decode("utf-8-sig", "replace"), "utf-8")
    if len(repaired) > LARGEST_BODY:
        raise RefusalError(413, f"{_TOO_LARGE} once its invalid UTF-8 is replaced")
    for escape in _ESCAPE.finditer(repaired):  # In place, since `sub` would hold a piece for each.
        if escape[1]:
            repaired[escape.start() : escape.end()] = rb"\u003f"
    return bytes(repaired)
