"""A process of our own, for work that would otherwise hold this one's interpreter lock."""

import pickle
import subprocess
import sys
from contextlib import suppress
from typing import Any


class HelperGoneError(Exception):
    """Its work must be done here instead."""


class Helper:
    """Runs a module, from the first message on. It ends when its pipes close, and so never outlives us for long."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False

    def send(self, message: object) -> None:
        if not self._closed:
            with suppress(OSError, ValueError):
                command, pipe = [sys.executable, "-P", "-m", self._module], subprocess.PIPE
                self._process = self._process or subprocess.Popen(
                    command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, pipesize=1 << 20
                )
                assert self._process.stdin
                self._process.stdin.write(pickle.dumps(message))
                self._process.stdin.flush()
                return
        self.close()

    def receive(self) -> Any:
        if self._process and self._process.stdout and not self._closed:
            with suppress(OSError, ValueError, EOFError, pickle.PickleError):
                return pickle.load(self._process.stdout)
        self.close()
        raise HelperGoneError

    def close(self) -> None:
        self._closed = True
        if self._process:
            with suppress(OSError), self._process:
                self._process.kill()


def next_message() -> Any:
    """In the helper. Raises, which ends it, once its owner has gone."""
    return pickle.load(sys.stdin.buffer)


def answer(pickled: bytes) -> None:
    sys.stdout.buffer.write(pickled)
    sys.stdout.buffer.flush()
