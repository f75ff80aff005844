"""What a live line costs the disk, and how long it takes while a cold import runs."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from . import require
from .agents import Agents
from .delays import AtSink
from .histories import History
from .processes import wait_for, written_bytes
from .programs import Kintail
from .sink import Sink
from .table import Limit, Row

_SECOND = Limit("1 s", 1000)
_SETTLE = 1.0  # Seconds for the acknowledgement of the last line to be saved.


def delay_rows(name: str, delays: list[float]) -> Iterator[Row]:
    yield Row(f"Live line during {name}, worst of {len(delays)}", "ms", max(delays), must=_SECOND)
    yield Row("  median", "ms", median(delays))


def _on_empty_home(folder: Path) -> Kintail:
    (folder / "home").mkdir(parents=True)
    return Kintail(History(folder / "home", []))


def during_catch_up(history: History) -> Iterator[Row]:
    """Everything is in scope, so the history's upload competes too."""
    kintail = Kintail(history)
    with Sink() as sink, Agents(history.home) as agents:
        kintail.connect(sink)
        writer = agents.begin().writer
        os.sync()
        with kintail.start("watch") as daemon:
            wait_for(lambda: daemon.has_said("watching"), "kintail to start", pause=0.01)
            delays = AtSink(sink).delays(agents.chatter([writer], lambda _: daemon.has_said("caught up")))
        _check(kintail, history, writer.id)
    kintail.forget()
    yield from delay_rows("the daemon's catch-up", delays)


def during_import(folder: Path, history: History) -> Iterator[Row]:
    """The history lies outside the daemon's home, or the daemon would import it first."""
    kintail = _on_empty_home(folder)
    with Sink() as sink, Agents(kintail.history.home) as agents:
        kintail.connect(sink)
        first, reader = agents.begin(), AtSink(sink)
        os.sync()
        with kintail.daemon(), ThreadPoolExecutor() as pool:
            reader.delays([first])
            importing = pool.submit(kintail.run, "import", history.home)
            delays = reader.delays(agents.chatter([first.writer], lambda _: importing.done()))
            importing.result()
        _check(kintail, history, first.writer.id)
    kintail.forget()
    yield from delay_rows("`kintail import`", delays)


def _check(kintail: Kintail, history: History, live: str) -> None:
    listed = {session["id"]: session for session in kintail.json("list") if session["id"] != live}
    history.check_listed(kintail.name, listed, ("parent", "output_tokens"))


def disk_writes(folder: Path, count: int, seconds: float) -> Iterator[Row]:
    """Pages that the connected daemon dirtied, as the kernel counts them."""
    kintail = _on_empty_home(folder)
    with Sink() as sink, Agents(kintail.history.home) as agents:
        kintail.connect(sink)
        first, reader = [agents.begin() for _ in range(count)], AtSink(sink)
        with kintail.daemon() as pid:
            reader.delays(first)
            for writers in ([line.writer for line in first[:size]] for size in sorted({1, count})):
                time.sleep(_SETTLE)
                before, source = written_bytes(pid), kintail.history.size()
                lines = len(reader.delays(agents.chatter(writers, lambda elapsed: elapsed >= seconds)))
                time.sleep(_SETTLE)
                written, grown = written_bytes(pid) - before, kintail.history.size() - source
                require(written, f"the kernel counts no writes to {folder}; name a real disk with --scratch")
                name = f"Written to disk per live line, {len(writers)} writing"
                yield Row(name, "kB", written / lines / 1000, grown / lines / 1000, "the line itself")
