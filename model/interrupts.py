"""Ctrl-C, where it would do harm."""

import signal
import threading
from collections.abc import Generator
from contextlib import contextmanager


@contextmanager
def put_off() -> Generator[None]:
    """Any that comes within the block takes effect at its end."""
    if threading.current_thread() is not threading.main_thread():  # No other is ever interrupted.
        yield
        return
    noted: list[int] = []
    usual = signal.signal(signal.SIGINT, lambda number, _: noted.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if noted:
            signal.raise_signal(signal.SIGINT)
