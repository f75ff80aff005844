"""The daemon's log, on standard error or in a file. It never holds transcript text or a token."""

import logging
import os
import threading
import traceback
from contextlib import suppress
from pathlib import Path

from ..model.memory import hiding
from .logfile import LogFile

with hiding("rich"):  # For coloured tracebacks, which are never logged.
    import structlog
    from structlog.typing import EventDict, FilteringBoundLogger, WrappedLogger

log: FilteringBoundLogger = structlog.get_logger()


def configure(as_json: bool, file: Path | None = None) -> None:
    sink = LogFile(file) if file else _StandardError()
    keys = ["timestamp", "level", "event"]
    renderer = structlog.processors.JSONRenderer() if as_json else structlog.processors.LogfmtRenderer(key_order=keys)
    structlog.configure(
        processors=[structlog.processors.add_log_level, structlog.processors.TimeStamper("iso"), _inert, renderer],
        logger_factory=lambda *_: sink,
    )
    threading.excepthook = _thread_failed
    logging.disable()  # Libraries log paths, URLs and exceptions' messages unescaped.


def origin(error: BaseException) -> str:
    """An exception's type and place. Its message is left out, because that can quote the input."""
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    return " ".join([type(error).__name__, *(f"{f.filename.rpartition('/')[2]}:{f.lineno}" for f in reversed(frames))])


class _StandardError:
    """A line that cannot be written is dropped. A full disk or a closed terminal must not end the daemon."""

    def info(self, line: str) -> None:
        with suppress(OSError):
            os.write(2, f"{line}\n".encode())

    debug = warning = error = critical = info


def _thread_failed(failure: threading.ExceptHookArgs) -> None:
    """Only watchdog's threads can end this way."""
    log.error("file events have stopped; polling instead", error=failure.exc_value and origin(failure.exc_value))


def _inert(logger: WrappedLogger, method: str, event: EventDict) -> EventDict:
    """A file's name may hold anything."""
    return {key: ascii(value) if not str(value).isprintable() else value for key, value in event.items()}
