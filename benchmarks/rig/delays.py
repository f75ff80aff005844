"""How long marked lines took to reach kintail's server, or to show in agentsview's API. In milliseconds."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from . import require
from .agents import PROJECT, Written
from .processes import wait_for
from .programs import Agentsview
from .sink import Sink, wire_id

_PATIENCE = 180  # Longer than agentsview's fallback poll.
_POLL_EVERY = 0.05
_LISTING = f"sessions?project={PROJECT}&limit=500&include_children=true&include_one_shot=true&include_automated=true"


class AtSink:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink

    def delays(self, written: list[Written]) -> list[float]:
        marks = self._sink.marks
        wait_for(lambda: all(line.mark in marks for line in written), "kintail to deliver live lines", _PATIENCE)
        for writer, mark, *_ in written:
            stream = wire_id(writer.root.id), wire_id(writer.id) if writer.parent else ""
            require(marks[mark][1] == stream, f"a line of {stream} arrived in {marks[mark][1]}")
        return [1000 * (marks[line.mark][0] - line.at) for line in written]


class AtApi:
    """One listing gives every live session's count of messages.

    A line counts as shown from the start of the last poll that lacked it, so the polling favours the peer.
    """

    def __init__(self, peer: Agentsview) -> None:
        self._peer = peer
        self._shown: dict[str, list[float]] = {}
        self._names: dict[str, str] = {}

    @contextmanager
    def polling(self) -> Iterator[None]:
        stopped = threading.Event()
        thread = threading.Thread(target=self._poll, args=[stopped])
        thread.start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()

    def _poll(self, stopped: threading.Event) -> None:
        previous = time.monotonic()
        while not stopped.wait(_POLL_EVERY):
            began = time.monotonic()
            for session in self._peer.get(_LISTING)["sessions"] or ():
                name = self._peer.plain(session["id"])
                self._names[name] = session["id"]
                shown = self._shown.setdefault(name, [])
                shown += [previous] * (session["message_count"] - len(shown))
            previous = began

    def delays(self, written: list[Written]) -> list[float]:
        def all_shown() -> bool:
            return all(len(self._shown.get(line.writer.id, ())) >= line.messages for line in written)

        wait_for(all_shown, "agentsview to show live lines", _PATIENCE)
        for line in {line.writer: line for line in written}.values():
            path = f"sessions/{self._names[line.writer.id]}/messages?from={line.messages - 1}&limit=1"
            require(line.mark in str(self._peer.get(path)), f"agentsview's message {line.messages} is another line")
        return [1000 * max(0, self._shown[line.writer.id][line.messages - 1] - line.at) for line in written]
