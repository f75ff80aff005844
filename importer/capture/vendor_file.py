"""Read a vendor's file, which is never written or locked."""

import errno
import os
import stat
from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase

from ...model.compression import zstd

# Transcripts compress about tenfold. Past both of these, a compressed file is no transcript.
_HIGHEST_RATIO = 1000
_SUSPICIOUS_SIZE = 1 << 30


class VendorFile:
    def __init__(self, stream: BufferedIOBase, status: os.stat_result) -> None:
        self.status = status
        self.fault: str | None = None
        """Why a compressed file ended early."""
        self._stream = stream

    def seek(self, offset: int) -> None:
        self.fault = None
        self._stream.seek(offset)

    def read(self, size: int) -> bytes:
        """The next bytes, which are fewer only at the end. A broken compressed file gives all that can be inflated."""
        pieces: list[bytes] = []
        try:
            while size and (piece := self._stream.read1(min(size, 256 << 10))):
                pieces.append(piece)
                size -= len(piece)
                if self._is_bomb():
                    self.fault = f"it inflates to over {_HIGHEST_RATIO} times its size"
                    return b""
        except (zstd.ZstdError, EOFError):
            self.fault = "its compressed data is damaged or cut short"
        return b"".join(pieces)

    def _is_bomb(self) -> bool:
        limit = max(_SUSPICIOUS_SIZE, _HIGHEST_RATIO * self.status.st_size)
        return isinstance(self._stream, zstd.ZstdFile) and self._stream.tell() > limit


@contextmanager
def opened(path: str | bytes, compressed: bool) -> Generator[VendorFile]:
    with ExitStack() as stack:
        # Without O_NONBLOCK, a pipe put in the file's place would hang the open.
        file = stack.enter_context(open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)))
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "not a regular file")
        yield VendorFile(stack.enter_context(zstd.ZstdFile(file)) if compressed and status.st_size else file, status)
