"""Take a value of the expected type from a record. Any other counts as absent."""

import re
import zlib
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, cast
from urllib.parse import unquote

import orjson

from ..model import clock
from .records import Record, parse

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"

_OBJECT = re.compile(r"[\s\ufeff]*\{")
_FOLDER_URI = re.compile(r"(?:file|vscode-remote)://[^/]*(/.*)")
_LONGEST_WORD = 4096  # PATH_MAX; ids and titles are far shorter.
_PROMPT_LENGTH = 120
# A killed run leaves calls open for good. The bound is arbitrary, and far above any real fan-out.
_REMEMBERED = 512
_LATEST = clock.from_datetime(datetime(9000, 1, 1, tzinfo=UTC))


def table(value: Any) -> Record:
    return value if type(value) is dict else {}  # pyright: ignore[reportUnknownVariableType]


def tables(value: Any) -> list[Record]:
    return [item for item in cast("list[Any]", value) if type(item) is dict] if type(value) is list else []


def text(value: Any) -> str:
    return value if type(value) is str else ""


def word(value: Any) -> str | None:
    """An id, a name or a path."""
    return value if type(value) is str and 0 < len(value) <= _LONGEST_WORD else None


def strings(value: Any) -> list[str]:
    """The ids, names or paths in a list, or the one that stands alone."""
    return [item for item in (cast("list[Any]", value) if type(value) is list else [value]) if word(item)]


def only(record: Record, allowed: Iterable[str]) -> Record:
    """The allowed fields that the record has."""
    return {key: record[key] for key in allowed if key in record}


def folder_in_uri(uri: str) -> str | None:
    """The path in an editor's URI for a folder, whether that is on this machine or a remote one."""
    found = _FOLDER_URI.fullmatch(uri)
    return word(unquote(found[1])) if found else None


def count(value: Any) -> int:
    """A positive whole number, or else 0. The upper bound keeps any sum within 64 bits."""
    if type(value) is int:
        return value if 0 < value < 1 << 36 else 0
    return int(value) if type(value) is float and 0 < value < 1 << 36 else 0


def dollars(value: Any) -> float | None:
    """A cost that the vendor recorded. Programs write 0 when they know no price."""
    return float(value) if type(value) in (int, float) and 0 < value < 1 << 36 else None


def moment(value: Any) -> int | None:
    """A time that is stored as ISO 8601 text, in milliseconds. Without a zone it is taken for UTC."""
    try:
        parsed = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None
    at = round((parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp() * 1000)
    return at if 0 <= at < _LATEST else None


def milliseconds(value: Any) -> int | None:
    """A time that is stored as a number of milliseconds."""
    return int(value) if type(value) in (int, float) and 0 < value < _LATEST else None


def seconds(value: Any) -> int | None:
    """A time that is stored as a number of seconds, in milliseconds."""
    return milliseconds(value * 1000) if type(value) in (int, float) else None


def embedded(value: Any) -> Any:
    """The JSON object inside a string. Any other value, a damaged object included, stays as it is."""
    parsed = parse(value.encode(errors="replace")) if type(value) is str and _OBJECT.match(value) else None
    return parsed.records[0] if parsed and parsed.records and not parsed.damaged else value


def listed(value: Any) -> Any:
    """The JSON list inside a string. Any other value, a damaged list included, stays as it is."""
    if type(value) is not str or not value.lstrip().startswith("["):
        return value
    return table(embedded(f'{{"list":{value}}}')).get("list", value)


def as_text(value: Any) -> str:
    """Text as it is, and any other value as JSON. Arguments and results may be stored either way."""
    return "" if value is None else value if isinstance(value, str) else orjson.dumps(value).decode()


def opening(prompt: str) -> str | None:
    """A prompt's first words, which stand in for a title. The cut falls between two words wherever it can."""
    words = " ".join(prompt[: 8 * _PROMPT_LENGTH].split())
    if len(words) <= _PROMPT_LENGTH:
        return words or None
    end = words.rfind(" ", 0, _PROMPT_LENGTH)
    if end < 0 and not words[:_PROMPT_LENGTH].isascii():  # A script that is written without spaces.
        end = max(index for index, letter in enumerate(words[:_PROMPT_LENGTH]) if not letter.isascii())
    if end < 0:  # One long word, which is mostly an address or a path.
        end = max(words.rfind(mark, 0, _PROMPT_LENGTH) for mark in "/?&,;")
    return words[: end if end > 0 else _PROMPT_LENGTH] + "…"


def fingerprint(content: str) -> str:
    """A short checksum, enough to tell apart the few texts that share the rest of a key."""
    return f"{len(content)}.{zlib.crc32(content.encode())}"


def remember(recent: Record, key: str, value: object) -> None:
    """Add to a table in a reader's memory. A full table drops its oldest entry, so as not to grow with the file."""
    recent[key] = value
    if len(recent) > _REMEMBERED:
        del recent[next(iter(recent))]
