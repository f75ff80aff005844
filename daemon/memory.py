"""Give freed memory back. glibc keeps it in a pool for each thread, so a busy daemon would seem to leak."""

import ctypes

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def release() -> None:
    if _trim:
        _trim(ctypes.c_size_t(0))
