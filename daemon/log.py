"""The daemon's log, on standard error. It never holds transcript text or a token."""

import logging
import sys
import threading
import traceback

import structlog
from structlog.typing import EventDict, FilteringBoundLogger, WrappedLogger

log: FilteringBoundLogger = structlog.get_logger()


def configure(as_json: bool) -> None:
    keys = ["timestamp", "level", "event"]
    renderer = structlog.processors.JSONRenderer() if as_json else structlog.processors.LogfmtRenderer(key_order=keys)
    structlog.configure(
        processors=[structlog.processors.add_log_level, structlog.processors.TimeStamper("iso"), _inert, renderer],
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
    threading.excepthook = _thread_failed
    logging.disable()  # Libraries log paths, URLs and exceptions' messages unescaped.


def origin(error: BaseException) -> str:
    """An exception's type and place. Its message is left out, because that can quote the input."""
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    return " ".join([type(error).__name__, *(f"{f.filename.rpartition('/')[2]}:{f.lineno}" for f in reversed(frames))])


def _thread_failed(failure: threading.ExceptHookArgs) -> None:
    """Only watchdog's threads can end this way."""
    log.error("file events have stopped; polling instead", error=failure.exc_value and origin(failure.exc_value))


def _inert(logger: WrappedLogger, method: str, event: EventDict) -> EventDict:
    """A file's name may hold anything."""
    return {key: ascii(value) if not str(value).isprintable() else value for key, value in event.items()}
