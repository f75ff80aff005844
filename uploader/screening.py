"""Find the few lines of a batch that cannot go just as they are archived, by scanning runs of them at once."""

from collections.abc import Sequence
from itertools import accumulate, groupby

import orjson

from ..redaction.redactor import Redactor

_RUN = 32 << 10  # Bytes. In longer runs, too many hold something that looks like a secret.
_LONGEST = 1 << 20  # A longer line is not screened, since it may have to be parsed twice.
_SHALLOW = 500  # Bytes. No shorter line is nested more deeply than orjson writes.


def check_depth(content: bytes, record: object) -> None:
    """Raises if it is nested too deeply, as it would be for the server."""
    if len(content) > _SHALLOW:
        orjson.dumps(record)


def doubtful(contents: Sequence[bytes], redactor: Redactor) -> set[int]:
    """The indexes of those that may hold a secret, or may not be plain JSON objects."""
    found = {index for index, content in enumerate(contents) if not _is_object(content)}
    ends = list(accumulate(map(len, contents)))
    objects = (index for index in range(len(contents)) if index not in found)
    for run in [list(run) for _, run in groupby(objects, lambda index: ends[index] // _RUN)]:
        if _may_hold_secret([contents[index] for index in run], redactor):
            found.update(index for index in run if _may_hold_secret([contents[index]], redactor))
    return found


def _may_hold_secret(contents: list[bytes], redactor: Redactor) -> bool:
    try:
        return redactor.suspects(contents)
    except Exception:
        return True


def _is_object(content: bytes) -> bool:
    try:
        record = orjson.loads(content) if len(content) <= _LONGEST else None
        check_depth(content, record)
    except Exception:
        return False
    return type(record) is dict
