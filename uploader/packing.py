"""Decide where a batch is made ready. It is half the work of a large upload, so `push` has a process do it."""

from functools import cache

import anyio.to_thread

from ..redaction.redactor import Redactor
from .helper import Helper, HelperGoneError, serve
from .kcap.batches import Batch, Excerpt, redacted

_QUICK = 32 << 10  # Bytes. Fewer are quicker to do than to hand to a thread.
_WORTH_HELP = 4 << 20  # Bytes done here before the helper is started.
_LARGEST_ERRAND = 4 << 20  # A giant line would be copied twice, and hold up every other stream.


class Packing:
    def __init__(self, redactor: Redactor, *, helped: bool = False) -> None:
        self.redactor = redactor
        self._helper = Helper(__name__) if helped else None
        self._packed = 0
        self._closed = False

    def close(self) -> None:
        self._closed = True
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
            try:
                return self._helper.ask(tuple(self.redactor.own_patterns), excerpt, line_limit)
            except HelperGoneError:
                if self._closed:  # Nobody waits for it, and a thread inside RE2 would abort the exit.
                    raise
        return redacted(excerpt, self.redactor, line_limit)


_redactor_for = cache(Redactor)


def _answer(own_patterns: tuple[str, ...], excerpt: Excerpt, line_limit: int) -> Batch:
    return redacted(excerpt, _redactor_for(own_patterns), line_limit)


if __name__ == "__main__":
    serve(_answer)
