"""What the daemon tells `status`.

The report is a file of its own, so that it can tell of a damaged archive. Its space is reserved when the daemon starts
and it is then written in place, so that it can tell of a full disk.
"""

import json
import os
import threading
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, TypedDict, get_args

from ..model import clock, places
from .sd_notify import Loop, notifier

Topic = Literal["capture", "upload", "exit"]

_RESERVED = 4096
_LONGEST_MESSAGE = 600
_HEARTBEAT = 30.0  # Seconds between writes, while nothing changes.
_STUCK = 300.0  # Seconds. Well beyond the longest wait for the archive's lock.


class Error(TypedDict):
    message: str
    at: int


@dataclass(slots=True)
class Report:
    pid: int | None = None
    started_at: int | None = None
    turned_at: float | None = None
    """When the slower loop last finished a round, by the monotonic clock, which neither jumps nor counts sleep."""
    catching_up: bool = False
    polling: str | None = None
    """Why file events cannot be relied on."""
    errors: dict[Topic, Error] = field(default_factory=dict[Topic, Error])
    """The errors that still hold."""
    last_error: Error | None = None

    @property
    def stuck(self) -> bool:
        return self.turned_at is not None and time.monotonic() - self.turned_at > _STUCK


def file() -> Path:
    return places.data_folder() / "health.json"


def read() -> Report:
    """The daemon's last report, or an empty one if that is missing or damaged."""
    for _ in range(3):  # It may be caught half written. A lock would let a stopped daemon hang `status`.
        try:
            stored = Report(**json.loads(file().read_bytes()))
            return Report(
                int(stored.pid or 0),
                int(stored.started_at or 0),
                float(stored.turned_at or 0),
                bool(stored.catching_up),
                stored.polling and str(stored.polling),
                {topic: _error(**error) for topic, error in stored.errors.items()},
                stored.last_error and _error(**stored.last_error),
            )
        except OSError:
            break
        except (ValueError, TypeError, AttributeError):
            time.sleep(0.01)
    return Report()


def _error(message: str, at: int) -> Error:
    return {"message": places.printable(message)[:_LONGEST_MESSAGE], "at": int(at)}


class Health:
    """Writes the report. Only the holder of the daemon's lock may use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._report = Report()
        self._progressed_at: dict[Loop, float] = {}

    @contextmanager
    def reporting(self, explain: Callable[[Exception], str]) -> Generator[None]:
        with self._changing() as report:
            self._progressed_at = dict.fromkeys(get_args(Loop), time.monotonic())
            report.pid, report.started_at, report.catching_up = os.getpid(), clock.now(), True
            report.errors, report.last_error = {}, read().last_error
        try:
            yield
        except Exception as error:
            self.failed("exit", explain(error))
            raise

    def progressed(self, loop: Loop) -> None:
        notifier.progressed(loop)
        with self._lock:
            self._progressed_at[loop] = time.monotonic()
            if min(self._progressed_at.values()) - (self._report.turned_at or 0) >= _HEARTBEAT:
                self._write()

    def caught_up(self) -> None:
        with self._changing() as report:
            report.catching_up = False

    def polling(self, reason: str | None) -> None:
        if reason != self._report.polling:
            with self._changing() as report:
                report.polling = reason

    def failed(self, topic: Topic, message: str, *, lasting: bool = True) -> bool:
        """Record an error, and return whether it is a new one. A lasting error holds until `recovered`."""
        with self._changing() as report:
            error, before = _error(message, clock.now()), report.errors.get(topic)
            report.last_error = error
            news = not before or before["message"] != error["message"]
            if news and lasting:
                report.errors[topic] = error
        return news

    def recovered(self, topic: Topic) -> bool:
        """Clear a topic's error, and return whether it had one."""
        if news := topic in self._report.errors:
            with self._changing() as report:
                del report.errors[topic]
        return news

    @contextmanager
    def _changing(self) -> Generator[Report]:
        with self._lock:
            yield self._report
            self._write()

    def _write(self) -> None:
        self._report.turned_at = min(self._progressed_at.values())
        with suppress(OSError), open(places.open_private(file(), os.O_WRONLY), "wb", buffering=0) as stream:
            size = max(_RESERVED, os.fstat(stream.fileno()).st_size)
            stream.write(json.dumps(asdict(self._report)).encode().ljust(size))


health = Health()
