"""Worker processes for pure functions, so that a large job uses more than one core."""

import gc
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from typing import TYPE_CHECKING, ParamSpec, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing.context import SpawnContext

_MOST = 8  # Beyond this, the process that hands out the work cannot keep up.

P = ParamSpec("P")
T = TypeVar("T")


class Workers:
    """A pool that starts on first use. It only ever speeds things up: the caller does what the pool cannot."""

    def __init__(self, most: int = _MOST, *, spare_cores: int = 0) -> None:
        """`spare_cores` are left to a caller that does its own share of the work."""
        self._count = min(cores - spare_cores, most) if (cores := _usable_cores()) > 1 else 0
        self._pool: ProcessPoolExecutor | None = None

    def submit(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T] | None:
        """None if there is no worker. If a worker dies, `result()` raises `BrokenExecutor`, and the pool stays down."""
        if self._count < 1:
            return None
        # A sandbox may forbid semaphores or processes, and a pool that is just breaking has closed its descriptors.
        with suppress(BrokenExecutor, OSError, NotImplementedError, ValueError):
            self._pool = self._pool or _start_pool(self._count)
            # A new worker inherits the mask, so Ctrl-C reaches only the process that can end things in order.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            try:
                return self._pool.submit(function, *args, **kwargs)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        self._count = 0
        return None

    def close(self) -> None:
        """End the processes. A later `submit` starts new ones."""
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
            self._pool = None


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spawning() -> "SpawnContext":
    """The way to start a process. A fork would keep this one's locks, and macOS cannot fork one that has threads."""
    import multiprocessing

    os.environ["PYTHONSAFEPATH"] = "1"  # Or it would import modules from the folder that the user is in.
    return multiprocessing.get_context("spawn")


def _start_pool(count: int) -> "ProcessPoolExecutor":
    from concurrent.futures import ProcessPoolExecutor

    return ProcessPoolExecutor(count, spawning(), _prepare_worker)


def _prepare_worker() -> None:
    gc.set_threshold(50_000)  # Parsed records hold no cycles.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
