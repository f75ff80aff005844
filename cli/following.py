"""`--follow`: wait for the archive to change."""

import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from ..archive import Archive
from ..model.system import locks
from ..views.figures import counted
from .terminal import console, note, print_json, print_styled

if TYPE_CHECKING:
    from rich.text import Text

_POLL = 0.1
_REFRESH = 2.0  # Seconds.

Refresh = Callable[[], object]


def each_change(archive: Archive, at_least_every: float, refresh: Refresh | None = None) -> Iterator[None]:
    """Yields at once, and then whenever a session has changed or the seconds have passed.

    `refresh` is called every few seconds, to stand in for a daemon that is not running.
    """
    if not (refresh or locks.is_held(locks.DAEMON)):
        note("no daemon is running, so nothing new will appear until you start `kintail watch`")
    refresh_at = time.monotonic() + _REFRESH
    while True:
        revision, deadline = archive.sessions.total_revision(), time.monotonic() + at_least_every
        yield
        while True:
            time.sleep(_POLL)
            if refresh and time.monotonic() >= refresh_at:
                refresh()
                refresh_at = time.monotonic() + _REFRESH
            if archive.sessions.total_revision() != revision or time.monotonic() >= deadline:
                break


def redraw(
    archive: Archive,
    snapshot: Callable[[], Any],
    json: bool,
    empty: str,
    refresh: Refresh | None = None,
    left_out: Callable[[], int] = lambda: 0,
) -> None:
    """Keep a snapshot on show, which is lines of text or else a JSON document. Off a terminal, print each new one.

    `left_out` says how many families the last snapshot had no place for.
    """
    from rich.live import Live
    from rich.text import Text

    if console().is_terminal and not json:
        with Live(console=console(), auto_refresh=False) as live:
            for _ in each_change(archive, 1, refresh):
                lines = fitted(snapshot() or [Text(empty)], left_out(), console().height)
                live.update(Text("\n", no_wrap=True, overflow="ellipsis").join(lines), refresh=True)
    shown = None
    for _ in each_change(archive, 60, refresh):
        if (drawn := snapshot()) != shown:
            if json:
                print_json(drawn, compact=True)
            elif drawn or shown:
                print_styled([*(drawn or [Text(empty)]), Text()])
            shown = drawn


def fitted(drawn: list["Text"], left_out: int, height: int) -> list["Text"]:
    """As many whole families as the screen holds, and a word on the rest. A blank line stands between two."""
    from rich.text import Text

    if len(drawn) < height and not left_out:
        return drawn
    room = max(height - 2, 1)
    ends = [index for index, line in enumerate([*drawn, Text()]) if not line]
    fitting = [end for end in ends if end <= room]
    hidden = [] if fitting else [counted(ends[0] - room, "more line")]
    if families := len(ends) - max(len(fitting), 1) + left_out:
        hidden.append(f"{families:,} more {'family' if families == 1 else 'families'}")
    notice = Text(f"No room for {' and '.join(hidden)}; give an id or a filter.", "dim")
    return [*drawn[: fitting[-1] if fitting else room], notice]
