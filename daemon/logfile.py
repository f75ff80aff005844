"""A log file of bounded size, for a service manager that keeps no journal."""

import logging
import os
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path

from ..model import places

LARGEST = 1 << 20  # Of each of the two files: the log, and the one before it with `.1` added.


class LogFile(RotatingFileHandler):
    """A logger as structlog wants one. A line that cannot be written, as on a full disk, is dropped."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, maxBytes=LARGEST, backupCount=1, delay=True)

    def info(self, line: str) -> None:
        self.handle(logging.makeLogRecord({"msg": line}))

    debug = warning = error = critical = info

    def _open(self) -> TextIOWrapper:
        descriptor = places.open_private(Path(self.baseFilename), os.O_WRONLY | os.O_APPEND)
        return open(descriptor, "a", encoding="utf-8")
