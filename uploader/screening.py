"""Find the few lines of a batch that cannot go just as they are archived, by scanning runs of them at once."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby

import orjson

from .redaction import Redactor

_RUN = 64 << 10  # Bytes. In longer runs, too many hold something that looks like a secret.
_LONGEST = 1 << 20  # A longer line is not screened, since it may have to be parsed twice.
_SHALLOW = 500  # Bytes. No shorter line is nested more deeply than orjson writes.


def check_depth(content: bytes, record: object) -> None:
    """Raises if it is nested too deeply, as it would be for the server."""
    if len(content) > _SHALLOW:
        orjson.dumps(record)


def doubtful(contents: Sequence[bytes], redactor: Redactor) -> Iterator[int]:
    """The indexes of those that may hold a secret, or may not be plain JSON objects."""
    ends = list(accumulate(map(len, contents)))
    for _, grouped in groupby(range(len(contents)), lambda index: ends[index] // _RUN):
        run = list(grouped)
        if not _are_plain([contents[index] for index in run], redactor):
            yield from (index for index in run if not _are_plain([contents[index]], redactor))


def _are_plain(contents: list[bytes], redactor: Redactor) -> bool:
    try:
        return all(map(_is_object, contents)) and not redactor.suspects(contents)
    except Exception:
        return False


def _is_object(content: bytes) -> bool:
    record = orjson.loads(content) if len(content) <= _LONGEST else None
    check_depth(content, record)
    return type(record) is dict
