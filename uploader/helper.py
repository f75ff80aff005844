"""A process of our own, for work that would otherwise hold this one's interpreter lock."""

import gc
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any, NoReturn

_PIPE = 1 << 20  # Bytes: room for the next question while the last is worked on.


class HelperGoneError(Exception):
    """Its work must be done here instead."""


class Helper:
    """Runs a module, from the first question on. It ends when its pipes close, and so never outlives us for long."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False
        self._sending, self._receiving = threading.Lock(), threading.Lock()

    def ask(self, *question: object) -> Any:
        """For any thread."""
        with self._sending:
            self._send(pickle.dumps(question))
            self._receiving.acquire()  # Before the next can be sent, so that each takes its own answer.
        try:
            return self._receive()
        finally:
            self._receiving.release()

    def close(self) -> None:
        self._closed = True
        if self._process:
            with suppress(OSError), self._process:
                self._process.kill()

    def _send(self, pickled: bytes) -> None:
        if not self._closed:
            with suppress(OSError, ValueError):
                command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
                # In a group of its own, so that Ctrl-C does not throw its work back on a process that is ending.
                self._process = self._process or subprocess.Popen(
                    command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, pipesize=_PIPE, process_group=0
                )
                assert self._process.stdin
                self._process.stdin.write(pickled)
                self._process.stdin.flush()
                return
        self.close()

    def _receive(self) -> Any:
        if self._process and self._process.stdout and not self._closed:
            with suppress(OSError, ValueError, EOFError, pickle.PickleError):
                return pickle.load(self._process.stdout)
        self.close()
        raise HelperGoneError


def serve() -> NoReturn:
    """In the helper. Raises, which ends it, once its owner has gone."""
    gc.freeze()
    while True:
        function, *arguments = pickle.load(sys.stdin.buffer)
        sys.stdout.buffer.write(pickle.dumps(function(*arguments)))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve()
