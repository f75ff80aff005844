"""During a large import, a second process rehearses the new transcripts a little ahead of their turn."""

import gc
import os
import pickle
import sys
import threading
from collections.abc import Iterable
from queue import Queue

from ..discovery.files import Found
from ..model import helper, places
from ..model.source import Source
from ..vendors import PLUGINS
from ..vendors.registry import is_ours
from .reading import opened
from .rehearsal import Rehearsal, rehearse

_WORTH_HELP = 24 << 20  # Bytes. Fewer are read in the time that the helper takes to start.
_SMALLEST = 16 << 10
_AHEAD = 150  # Files: more than one transaction's.


class Foresight:
    def __init__(self, files: Iterable[Found] = (), step: int = 0) -> None:
        """The files come in the order in which they will be captured, `step` bytes at a time."""
        wanted = [found for found in files if _suits(found)]
        if sum(min(found.status.st_size, step) for found in wanted) < _WORTH_HELP or os.cpu_count() == 1:
            wanted = []
        self._turns = {places.printable(found.path): turn for turn, found in enumerate(wanted)}
        self._received = 0
        self._helper = helper.Helper(__name__)
        if wanted:
            self._helper.send((step, [(found.vendor, found.path, found.relative) for found in wanted]))

    def close(self) -> None:
        self._helper.close()

    def take(self, source: Source) -> Rehearsal | None:
        """The caller must check that it was of the same bytes."""
        turn, rehearsal = self._turns.pop(source.location, -1), None
        try:
            while self._received <= turn:
                rehearsal, self._received = self._helper.receive(), self._received + 1
        except helper.HelperGoneError:
            return None
        return rehearsal


def _suits(found: Found) -> bool:
    """A plugin from outside might print, or fail in ways that only the usual reading contains."""
    plain = found.claimed.kind == "transcript" and found.claimed.form == "bytes" and not found.claimed.compressed
    return plain and found.status.st_size >= _SMALLEST and is_ours(type(PLUGINS[found.vendor]).__module__)


def _pickled(vendor: str, path: str, relative: str, step: int) -> bytes:
    try:
        with opened(path, compressed=False) as file:
            data = file.read(step)
        return pickle.dumps(rehearse(PLUGINS[vendor], relative, data[: data.rfind(b"\n") + 1]))
    except Exception:
        return pickle.dumps(None)


def _help() -> None:
    step, files = helper.next_message()
    ready: Queue[bytes] = Queue(_AHEAD)

    def work() -> None:
        for vendor, path, relative in files:
            ready.put(_pickled(vendor, path, relative, step))

    os.nice(5)  # It is ahead of the importer, which must not wait for a core.
    gc.set_threshold(50_000)
    sys.setswitchinterval(0.0002)  # So that the next answer is written as soon as the last is read.
    threading.Thread(target=work, daemon=True).start()
    for _ in files:
        helper.answer(ready.get())


if __name__ == "__main__":
    _help()
