"""Keep a busy process's memory level. Left alone it climbs for many minutes, though nothing leaks."""

import ctypes
import sys
from collections.abc import Generator
from contextlib import contextmanager

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8
_LIBC = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_LIBC, "gnu_get_libc_version")


def share_one_pool() -> None:
    """Make all threads allocate from one pool. Call it before any thread starts."""
    if _IS_GLIBC:  # It would keep a pool for each thread, each as large as the most that it ever held.
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def economize() -> None:
    """As `share_one_pool`. Large blocks also go straight back to the system, which costs some speed."""
    share_one_pool()
    if _IS_GLIBC:
        _LIBC.mallopt(_M_MMAP_THRESHOLD, 1 << 20)


@contextmanager
def hiding(module: str) -> Generator[None]:
    """Keep a library from loading a large module that it can do without."""
    if hidden := module not in sys.modules:
        sys.modules[module] = None  # pyright: ignore[reportArgumentType]
    try:
        yield
    finally:
        if hidden:
            del sys.modules[module]


def release() -> None:
    """Give freed memory back to the system."""
    if _IS_GLIBC:
        _LIBC.malloc_trim(ctypes.c_size_t(0))
