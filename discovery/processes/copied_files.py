"""Tell a file that an agent wrote here from a copy of one, whose writer may be at work somewhere else."""

import ctypes
import os
import struct

_LAG = 100  # Milliseconds between two times that one write can give.
_AT_FDCWD, _STATX_BTIME, _STATX_SIZE, _BTIME_OFFSET = -100, 0x800, 256, 80
_statx = getattr(ctypes.CDLL(None), "statx", None)


def is_copy(path: str, last_record: int | None = None) -> bool:
    """Whether the file's time was set back, as by a sync, or it was made after its last record, as by `cp`."""
    status = os.stat(path)
    is_set_back = status.st_ctime_ns - status.st_mtime_ns > _LAG * 1_000_000
    return is_set_back or (last_record is not None and created_at(path) > last_record + _LAG)


def created_at(path: str) -> int:
    """When the file was made, or 0 if its file system does not say. On Linux, `os.stat` leaves that out."""
    found = ctypes.create_string_buffer(_STATX_SIZE)
    if _statx is None or _statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, found):
        return int(getattr(os.stat(path), "st_birthtime", 0) * 1000)
    seconds, nanoseconds = struct.unpack_from("qI", found, _BTIME_OFFSET)
    return seconds * 1000 + nanoseconds // 1_000_000 if struct.unpack_from("I", found)[0] & _STATX_BTIME else 0
