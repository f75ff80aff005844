"""Decide where a batch is made ready. It is half the work of a large upload, so `push` has a process do it."""

import pickle
import threading
from contextlib import suppress

import anyio.to_thread

from ..model.helper import Helper, HelperGoneError, answer, next_message
from .batches import Batch, Excerpt, redacted
from .redaction import Redactor

_QUICK = 32 << 10  # Bytes. Fewer are quicker to do than to hand to a thread.
_WORTH_HELP = 4 << 20  # Bytes done here before the helper is started.
_LARGEST_ERRAND = 4 << 20  # A giant line would be copied twice, and hold up every other stream.


class Packing:
    def __init__(self, redactor: Redactor, *, helped: bool = False) -> None:
        self.redactor = redactor
        self._helper = Helper(__name__) if helped else None
        self._sending, self._receiving = threading.Lock(), threading.Lock()
        self._packed = 0

    def close(self) -> None:
        if self._helper:
            self._helper.close()

    async def pack(self, excerpt: Excerpt, line_limit: int) -> Batch:
        self._packed += excerpt.held
        if excerpt.held < _QUICK:
            return redacted(excerpt, self.redactor, line_limit)
        # A giant line takes seconds, and must not hold up a stop.
        return await anyio.to_thread.run_sync(self._pack, excerpt, line_limit, abandon_on_cancel=True)

    def _pack(self, excerpt: Excerpt, line_limit: int) -> Batch:
        if self._helper and self._packed > _WORTH_HELP and excerpt.held <= _LARGEST_ERRAND:
            with suppress(HelperGoneError):
                with self._sending:  # The next errand waits in the pipe, and answers are taken in the same order.
                    self._helper.send((self.redactor.own_patterns, excerpt, line_limit))
                    self._receiving.acquire()
                try:
                    return self._helper.receive()
                finally:
                    self._receiving.release()
        return redacted(excerpt, self.redactor, line_limit)


def _help() -> None:
    redactor = None
    while True:
        own_patterns, excerpt, line_limit = next_message()
        redactor = redactor or Redactor(own_patterns)
        answer(pickle.dumps(redacted(excerpt, redactor, line_limit)))


if __name__ == "__main__":
    _help()
