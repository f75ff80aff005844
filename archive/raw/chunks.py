"""A source's bytes, in compressed pieces."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from ...model.compression import zstd
from ...model.errors import ArchiveError
from ..database import Database, Row, Table

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

_SIZE = 256 << 10
_SMALL = _SIZE // 4
_ABSURD_GAP = 1 << 32  # Then the damage is in a stored size or offset, and counting chunks would never end.
_LIVE = 4 << 10
_SMALL_RUN = 32  # Live lines are stored as they come, and packed together once this many pieces have gathered.
_CHECKSUM = 4  # Bytes at the end of a frame.
_INSERT = "INSERT INTO chunks VALUES (?, ?, ?, ?)"
_OPTIONS: dict[int, int] = {zstd.CompressionParameter.compression_level: 3, zstd.CompressionParameter.checksum_flag: 1}


class DamagedChunkError(ArchiveError):
    """Stored bytes are missing, or fail their checksum."""


class Chunks(Table):
    """Appended bytes are held until `flush`, or the end of the transaction, and then inserted."""

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._helper: ThreadPoolExecutor | None = None
        self._compressing: list[Future[list[Row]]] = []
        self._uncompressed: list[tuple[int, int, bytes]] = []
        self._uninserted: dict[int, list[tuple[int, bytes]]] = {}

    def append(self, source: int, start: int, data: bytes) -> None:
        if start and len(data) < _SMALL and source not in self._uninserted:
            packed_from = self._small_run(source, start)
            if packed_from < start:
                data = self.read_joined(source, packed_from, start) + data
                self._db.rows("DELETE FROM chunks WHERE source = ? AND start >= ?", source, packed_from)
                start = packed_from
        self._uninserted.setdefault(source, []).append((start, data))
        self._uncompressed.append((source, start, data))

    def compress_meanwhile(self) -> None:
        """Start compressing the appended bytes on another thread, while the caller works in the database."""
        if sum(len(data) for _, _, data in self._uncompressed) >= _SIZE:
            from concurrent.futures import ThreadPoolExecutor  # Slow to load, and most commands only read.

            self._helper = self._helper or ThreadPoolExecutor(1, "compress")
            self._compressing.append(self._helper.submit(_compress, self._uncompressed))
            self._uncompressed = []

    def flush(self) -> None:
        rows = [row for compressed in self._compressing for row in compressed.result()] + _compress(self._uncompressed)
        self._db.each(_INSERT, rows)
        self.reset()

    def reset(self) -> None:
        """Drop the appended bytes that have not been inserted."""
        self._uncompressed, self._compressing, self._uninserted = [], [], {}

    def close(self) -> None:
        if self._helper:
            self._helper.shutdown(cancel_futures=True)

    def read(self, source: int, start: int, stop: int) -> Iterator[bytes]:
        """The source's bytes, in pieces. No query stays open between them, so the caller may write meanwhile."""
        return ChunkReader(self).read(source, start, stop)

    def read_joined(self, source: int, start: int, stop: int) -> bytes:
        """Like `read`, in one piece."""
        return b"".join(self.read(source, start, stop))

    def read_what_is_left(self, source: int, start: int, stop: int) -> Iterator[bytes]:
        """Like `read`, with zeros in place of any bytes that are lost."""
        for offset, end, data in self._walk(source, start, stop):
            yield from (bytes(min(_SIZE, end - at)) for at in range(offset, end, _SIZE)) if data is None else [data]

    def losses(self, source: int, size: int) -> Iterator[tuple[int, int]]:
        """The start and stop of each chunk that is missing, or fails its checksum."""
        return ((start, stop) for start, stop, data in self._walk(source, 0, size) if data is None)

    def agree(self, one: int, other: int, size: int) -> bool:
        """Whether two sources begin with the same `size` bytes, as far as the first has not lost them."""
        return all(
            data is None or data == b"".join(self.read_what_is_left(other, start, stop))
            for start, stop, data in self._walk(one, 0, size)
        )

    def once_held(self, source: int, start: int, data: bytes) -> bool:
        """Whether what is left of a damaged chunk shows that it held this data: its checksum, or else all the rest."""
        query = "SELECT data FROM chunks WHERE source = ? AND start = ?"
        damaged, sound = self._db.value(query, source, start), _compress([(source, start, data)])[0][-1]
        if not isinstance(damaged, bytes):
            return False
        return damaged[-_CHECKSUM:] == sound[-_CHECKSUM:] or damaged[:-_CHECKSUM] == sound[:-_CHECKSUM]

    def replace(self, source: int, start: int, data: bytes) -> None:
        """Store the data in place of a range that `losses` gave."""
        self._db.rows(
            "DELETE FROM chunks WHERE source = ? AND start >= ? AND start < ?", source, start, start + len(data)
        )
        self._db.each(_INSERT, _compress([(source, start, data)]))

    def _walk(self, source: int, start: int, stop: int) -> Iterator[tuple[int, int, bytes | None]]:
        """Each piece's start, stop and bytes, which are None if they are lost."""
        while start < stop:
            try:
                for piece in self.read(source, start, stop):
                    yield start, start + len(piece), piece
                    start += len(piece)
            except DamagedChunkError:
                following = "SELECT min(start) FROM chunks WHERE source = ? AND start > ?"
                gap = min(max(self._db.value(following, source, start) or stop, start + 1), stop) - start
                end = start + (gap if gap > _ABSURD_GAP else min(gap, _SIZE))
                yield start, end, None
                start = end

    def around(self, source: int, offset: int, stop: int) -> tuple[int, bytes]:
        """The start and the bytes of the chunk that holds the offset, and of any small ones after it up to `stop`."""
        for first, data in self._uninserted.get(source, ()):
            if first <= offset < first + len(data):
                return first, data
        query = """SELECT start, size, data FROM chunks WHERE source = ?1 AND start < ?3
            AND start >= (SELECT max(start) FROM chunks WHERE source = ?1 AND start <= ?2)
            AND (start <= ?2 OR size <= ?4) ORDER BY start"""
        rows = self._db.rows(query, source, offset, min(stop, offset + _SIZE), _LIVE)
        first = end = rows[0][0] if rows else 0
        pieces: list[bytes] = []
        for start, size, frame in rows:
            data = (_inflate_live if size <= _LIVE else _inflate)(frame) if start == end else None
            if data is None or len(data) != size:
                break
            pieces.append(data)
            end += size
        if end <= offset:
            raise DamagedChunkError(f"{self._db.path} has lost bytes of source {source}; run `kintail verify --repair`")
        return first, b"".join(pieces)

    def _small_run(self, source: int, end: int) -> int:
        """Where the trailing small chunks start, if there are enough to be worth packing. Otherwise `end`."""
        query = "SELECT start FROM chunks WHERE source = ? ORDER BY start DESC LIMIT ?"  # The index alone answers it.
        first, run = end, 0
        for (start,) in self._db.rows(query, source, _SMALL_RUN):
            if first - start >= _SMALL:
                break
            first, run = start, run + 1
        return first if run == _SMALL_RUN or end - first >= _SIZE // 2 else end


def _inflate(frame: bytes) -> bytes | None:
    try:
        return zstd.decompress(frame)
    except (zstd.ZstdError, TypeError):
        return None


_inflate_live = lru_cache(2048)(_inflate)  # With each new line, the ones before it are read again.


def _compress(appended: list[tuple[int, int, bytes]]) -> list[Row]:
    if not appended:
        return []
    compressor = zstd.ZstdCompressor(options=_OPTIONS)
    pieces = (
        (source, start + offset, memoryview(data)[offset : offset + _SIZE])
        for source, start, data in appended
        for offset in range(0, len(data), _SIZE)
    )
    return [(*place, len(piece), compressor.compress(piece, compressor.FLUSH_FRAME)) for *place, piece in pieces]


class ChunkReader:
    """Keeps the last chunk inflated, since reads that follow each other often share one."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks = chunks
        self._source, self._first, self._data = 0, 0, b""

    def read(self, source: int, start: int, stop: int) -> Iterator[bytes]:
        while start < stop:
            if source != self._source or not 0 <= start - self._first < len(self._data):
                self._first, self._data = self._chunks.around(source, start, stop)
                self._source = source
            piece = self._data[start - self._first : stop - self._first]
            start += len(piece)
            yield piece
