"""The log of the daemon and the server, on standard error or in a file. It never holds transcript text or a token."""

import logging
import os
import threading
import traceback
from contextlib import suppress
from pathlib import Path

from .. import places
from .memory import hiding

with hiding("rich"):  # For coloured tracebacks, which are never logged.
    import structlog
    from structlog.typing import EventDict, FilteringBoundLogger, WrappedLogger

LARGEST_FILE = 1 << 20  # Of each of the two files: the log, and the one before it with `.1` added.

log: FilteringBoundLogger = structlog.get_logger()


def configure(as_json: bool = False, file: Path | None = None) -> None:
    sink = Sink(file)
    keys = ["timestamp", "level", "event"]
    renderer = structlog.processors.JSONRenderer() if as_json else structlog.processors.LogfmtRenderer(key_order=keys)
    structlog.configure(
        processors=[structlog.processors.add_log_level, structlog.processors.TimeStamper("iso"), _escaped, renderer],
        logger_factory=lambda *_: sink,
    )
    logging.basicConfig(handlers=[logging.NullHandler()])  # Libraries log paths, URLs and exceptions' messages.


def include_library(name: str) -> None:
    """Copy a library's warnings and errors into this log."""
    logging.getLogger(name).addHandler(_LibraryHandler(logging.WARNING))


def origin(error: BaseException) -> str:
    """An exception's type and place. Its message is left out, because that can quote the input."""
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    return " ".join([type(error).__name__, *(f"{f.filename.rpartition('/')[2]}:{f.lineno}" for f in reversed(frames))])


class Sink:
    """Where structlog's lines go. One that cannot be written is dropped, so that a full disk ends no process."""

    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._lock = threading.Lock()

    def info(self, line: str) -> None:
        content = f"{line}\n".encode()
        with self._lock, suppress(OSError):
            if self._file:
                _append(self._file, content)
            else:
                os.write(2, content)

    debug = warning = error = critical = info


def _append(file: Path, content: bytes) -> None:
    with suppress(FileNotFoundError):
        if file.stat().st_size + len(content) > LARGEST_FILE:
            file.replace(f"{file}.1")
    with open(places.open_private(file, os.O_WRONLY | os.O_APPEND), "ab") as stream:
        stream.write(content)


class _LibraryHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        write = log.error if record.levelno >= logging.ERROR else log.warning
        write(record.getMessage().strip(), **({"error": origin(error)} if error else {}))


def _escaped(logger: WrappedLogger, method: str, event: EventDict) -> EventDict:
    """The event with its unprintable values escaped, since a file's name may hold anything."""
    return {key: ascii(value) if not str(value).isprintable() else value for key, value in event.items()}
