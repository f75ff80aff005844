"""Times are whole milliseconds since the epoch, everywhere."""

import os
import time
from datetime import UTC, date, datetime, timedelta

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def now() -> int:
    return time.time_ns() // 1_000_000


def modified_at(status: os.stat_result) -> int:
    """When a file was last written."""
    return status.st_mtime_ns // 1_000_000


def latest(at: int) -> int:
    """The last moment that a record's time can stand for. Some programs keep whole seconds."""
    return at if at % SECOND else at + SECOND - 1


def from_datetime(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


def to_datetime(at: int) -> datetime:
    return _EPOCH + at * _MILLISECOND


def local_date(at: int) -> date:
    return to_datetime(at).astimezone().date()


def rfc3339(at: int | None) -> str | None:
    return None if at is None else to_datetime(at).isoformat(timespec="milliseconds").replace("+00:00", "Z")
