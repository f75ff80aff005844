"""Read a request's body within its limit, inflate it and parse it."""

import json
import zlib
from typing import TypeVar

import anyio
import anyio.to_thread
import orjson
from starlette.requests import ClientDisconnect, Request

from ..model.compression import zstd
from ..model.shapes import shaped
from .refusal import RefusalError

LARGEST_BODY = 32 << 20
ENCODINGS = ("zstd", "gzip")

_SILENCE = 60.0  # Seconds.
_TOO_LARGE = f"the body is over the limit of {LARGEST_BODY >> 20} MiB"
_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 25}

T = TypeVar("T")


async def read(request: Request, kind: type[T]) -> T:
    encoding = request.headers.get("Content-Encoding", "identity").strip().lower()
    if encoding not in ("identity", *ENCODINGS):
        raise RefusalError(415, f"Content-Encoding must be {' or '.join(ENCODINGS)}, or absent")
    if int(request.headers.get("Content-Length", 0)) > LARGEST_BODY:
        raise RefusalError(413, _TOO_LARGE)
    content = await _content(request)
    return await anyio.to_thread.run_sync(lambda: shaped(kind, _parsed(_inflated(content, encoding))))


async def _content(request: Request) -> bytes:
    content, pieces = bytearray(), request.stream()
    try:
        while len(content) <= LARGEST_BODY:
            with anyio.fail_after(_SILENCE):
                piece = await anext(pieces, None)
            if piece is None:
                return bytes(content)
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


def _parsed(content: bytes) -> object:
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError:
        pass
    try:  # Invalid UTF-8 or a lone surrogate in one line must not cost the batch.
        lenient = json.loads(content.decode("utf-8-sig", "replace"))
        return orjson.loads(json.dumps(lenient, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        raise RefusalError(400, "the body is not valid JSON") from None
