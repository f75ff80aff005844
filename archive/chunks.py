"""A source's bytes, in compressed pieces."""

from collections.abc import Iterator

from ..model.compression import zstd
from ..model.errors import ArchiveError
from .database import Database, Table

CHUNK_SIZE = 256 << 10

_SMALL = CHUNK_SIZE // 4
_SMALL_RUN = 32  # Live lines are stored as they come, and packed together once this many pieces have gathered.


class Chunks(Table):
    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._compressor = zstd.ZstdCompressor(
            options={zstd.CompressionParameter.compression_level: 3, zstd.CompressionParameter.checksum_flag: 1}
        )

    def append(self, source: int, start: int, data: bytes) -> None:
        if start and len(data) < _SMALL:
            packed_from = self._small_run(source, start)
            if packed_from < start:
                data = b"".join(self.read(source, packed_from, start)) + data
                self._db.rows("DELETE FROM chunks WHERE source = ? AND start >= ?", source, packed_from)
                start = packed_from
        view = memoryview(data)
        for offset in range(0, len(data), CHUNK_SIZE):
            piece = view[offset : offset + CHUNK_SIZE]
            frame = self._compressor.compress(piece, zstd.ZstdCompressor.FLUSH_FRAME)
            self._db.rows("INSERT INTO chunks VALUES (?, ?, ?, ?)", source, start + offset, len(piece), frame)

    def read(self, source: int, start: int, stop: int) -> Iterator[bytes]:
        """No query stays open between pieces, so the caller may write or commit meanwhile."""
        while start < stop:
            first, data = self.around(source, start)
            piece = data[start - first : stop - first]
            start += len(piece)
            yield piece

    def around(self, source: int, offset: int) -> tuple[int, bytes]:
        """The start and the bytes of the chunk that holds the offset."""
        first, size, frame = self._db.row(
            "SELECT start, size, data FROM chunks WHERE source = ? AND start <= ? ORDER BY start DESC LIMIT 1",
            source,
            offset,
        ) or (0, 0, b"")
        try:
            data = zstd.decompress(frame) if first + size > offset else None
        except (zstd.ZstdError, TypeError):
            data = None
        if data is None or len(data) != size:
            raise DamagedChunkError(f"{self._db.path} has lost bytes of source {source}; run `kintail verify`")
        return first, data

    def _small_run(self, source: int, end: int) -> int:
        """Where the trailing small chunks start, if there are enough to be worth packing. Otherwise `end`."""
        newest = self._db.rows(
            "SELECT start, size FROM chunks WHERE source = ? ORDER BY start DESC LIMIT ?", source, _SMALL_RUN
        )
        run = next((index for index, (_, size) in enumerate(newest) if size >= _SMALL), len(newest))
        if not run:
            return end
        first = newest[run - 1][0]
        return first if run == _SMALL_RUN or end - first >= CHUNK_SIZE // 2 else end


class DamagedChunkError(ArchiveError):
    """Stored bytes are missing, or fail their checksum."""
