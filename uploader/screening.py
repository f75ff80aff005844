"""Find the few lines of a batch that cannot go just as they are archived.

This is half the work of a large upload, and holds the interpreter's lock, so `push` gives it to a process of its own.
"""

import pickle
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, groupby

import orjson

from ..model.helper import Helper, HelperGoneError, answer, next_message
from .redaction import Redactor

_RUN = 32 << 10  # Bytes that are scanned at once. In longer runs, too many hold something that looks like a secret.
_LONGEST = 1 << 20  # A longer line is not screened, since it would be parsed twice.
_WORTH_HELP = 4 << 20  # Bytes screened here before the helper is started, which takes about as long.
_SMALLEST_ERRAND = 64 << 10
_SHALLOW = 500  # Bytes. No shorter line is nested more deeply than orjson writes.


def check_depth(content: bytes, record: object) -> None:
    """Raises if it is nested too deeply, as it would be for the server."""
    if len(content) > _SHALLOW:
        orjson.dumps(record)


class Screening:
    """For any number of threads, which take turns with the helper."""

    def __init__(self, redactor: Redactor, helped: bool = False) -> None:
        self.redactor = redactor
        self._helper = Helper(__name__) if helped else None
        self._turn = threading.Lock()
        self._screened = 0

    def close(self) -> None:
        if self._helper:
            self._helper.close()

    def doubtful(self, contents: Sequence[bytes]) -> set[int]:
        """The indexes of those that may hold a secret, or may not be plain JSON objects."""
        contents = [content if len(content) <= _LONGEST else b"" for content in contents]
        size = sum(map(len, contents))
        self._screened += size
        if self._helper and self._screened > _WORTH_HELP and size >= _SMALLEST_ERRAND:
            with self._turn, suppress(HelperGoneError):
                self._helper.send((self.redactor.own_patterns, contents))
                return self._helper.receive()
        return set(self._doubtful(contents))

    def _doubtful(self, contents: Sequence[bytes]) -> Iterator[int]:
        ends = list(accumulate(map(len, contents)))
        for _, grouped in groupby(range(len(contents)), lambda index: ends[index] // _RUN):
            run = list(grouped)
            if not self._are_plain([contents[index] for index in run]):
                yield from (index for index in run if not self._are_plain([contents[index]]))

    def _are_plain(self, contents: list[bytes]) -> bool:
        try:
            return all(map(_is_object, contents)) and not self.redactor.suspects(contents)
        except Exception:
            return False


def _is_object(content: bytes) -> bool:
    record = orjson.loads(content)
    check_depth(content, record)
    return type(record) is dict


def _help() -> None:
    screening = None
    while True:
        own_patterns, contents = next_message()
        screening = screening or Screening(Redactor(own_patterns))
        answer(pickle.dumps(screening.doubtful(contents)))


if __name__ == "__main__":
    _help()
