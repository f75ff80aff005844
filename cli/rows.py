"""One readable line per agent, in columns that fit the terminal."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.cells import set_cell_size
from rich.text import Text

from ..archive import Archive
from ..model import clock
from ..model.session import Session, ShownState
from ..views import figures
from ..views.text import one_line
from .terminal import console, is_styled

_STATE_STYLES: dict[ShownState, str] = {
    "waiting": "bold black on yellow",
    "running": "bold yellow",
    "completed": "green",
    "no_answer": "magenta",
    "failed": "bold red",
    "interrupted": "red",
    "unfinished": "magenta",
}
_GAP = "  "
_FLAGS = re.compile(r"(?:\[[a-z ]+\] )+")
_DEEPEST_GUIDE = 3 * 24  # Characters. Past this, a line says its depth instead of growing wider.


class Column(NamedTuple):
    right: bool = False
    widest: int = 1000
    narrowest: int | None = None
    """What it may be squeezed to. None if its text must stay whole, and 0 if the column may go."""
    comfortable: int = 0
    """The columns that may go do so before this one is squeezed further."""
    last_to_go: bool = False
    """Of the figures, when the terminal has no room for all."""


PLAIN, FIGURE, SPARE = Column(), Column(right=True), Column(narrowest=0)
SPARE_FIGURE = Column(right=True, narrowest=0)
DESCRIPTION = (Column(widest=20, narrowest=8), Column(widest=70, narrowest=12), PLAIN, FIGURE, FIGURE, FIGURE)
"""The columns of `describe`."""


class Branch(NamedTuple):
    guide: str
    session: Session


def branches(members: list[Session]) -> Iterator[Branch]:
    """A family in drawing order, each member with its guide lines. It does not recurse: a chain can be any length."""
    children: defaultdict[int | None, list[Session]] = defaultdict(list)
    for member in members:
        children[member.parent].append(member)
    waiting = [("", "", root) for root in children[None]]
    while waiting:
        guide, below, session = waiting.pop()
        yield Branch(guide, session)
        deep = f"({session.depth + 1}) " if len(below) >= _DEEPEST_GUIDE else ""
        for index, child in enumerate(reversed(children[session.id])):
            fork, stem = ("├─ ", "│  ") if index else ("└─ ", "   ")
            waiting.append((below + fork + deep, below if deep else below + stem, child))


def short_id(archive: Archive, session: Session) -> str:
    """A prefix of the session's id, long enough to stay unique after more sessions have arrived."""
    label = session.label
    # A version 7 UUID opens with the time: its first 8 characters hold for a minute, its first 13 for a millisecond.
    least = 13 if label[8:15:5] == "--" and label[14:15] == "7" else 8
    if label != session.name:
        least = len(session.name) + 9
    length = max(least, archive.listing.distinct_length(label))
    user = f"{session.owner}/" if session.owner else ""
    return one_line(user + label[: length + (label[length - 1 : length] == "-")])


def describe(session: Session, below: ShownState | None = None) -> list[Text]:
    """Role, title, state, duration and tokens. `below` is the state of a descendant that is in mid-turn."""
    if not session.listed:
        title = Text.assemble(("no transcript", "dim italic"), f": {one_line(session.title)}" if session.title else "")
        return [Text(one_line(session.agent or ""), "blue"), title, Text("missing", "dim"), Text(), Text(), Text()]
    fallback = "subagent" if session.declared == "subagent" else session.vendor
    title = Text.assemble(*((f"[{flag}] ", "yellow") for flag in _flags(session)))
    title.append(one_line(session.heading or ""))
    end = clock.now() if session.state == "running" else session.updated_at
    return [
        Text(one_line(session.agent or session.wire_type or fallback), "blue"),
        title,
        _state(session, below),
        Text(figures.duration(end - session.started_at) if end and session.started_at else ""),
        _tokens(session.input_tokens, "in"),
        _tokens(session.output_tokens, "out"),
    ]


def aligned(rows: Sequence[Sequence[Text]], columns: Sequence[Column]) -> list[Text]:
    widths = [min(max((_width(row[i]) for row in rows), default=0), c.widest) for i, c in enumerate(columns)]
    if is_styled():
        roomy = [_with_room_for_flags(column, [row[i] for row in rows]) for i, column in enumerate(columns)]
        _squeeze(widths, roomy, console().width)
        _squeeze(widths, columns, console().width)
        return [_joined(row, columns, widths) for row in rows]
    return [_joined_plain(row, columns, widths) for row in rows]


def _with_room_for_flags(column: Column, cells: list[Text]) -> Column:
    """Flags stand before a title, and must not use up the least room that it is given."""
    flags = max((len(found[0]) for cell in cells if (found := _FLAGS.match(cell.plain))), default=0)
    return column._replace(narrowest=column.narrowest + flags) if column.narrowest else column


def _squeeze(widths: list[int], columns: Sequence[Column], room: int) -> None:
    """Narrow the widest text first; then drop the spare columns, and then others from the right."""
    natural = list(widths)
    droppable = [i for i, column in enumerate(columns) if column.narrowest == 0]
    figures_left = [i for i in reversed(range(len(columns))) if columns[i].right and i not in droppable]
    droppable += sorted(figures_left, key=lambda i: columns[i].last_to_go)
    while sum(width + len(_GAP) for width in widths if width) - len(_GAP) > room:
        spare = bool(droppable) and columns[droppable[0]].narrowest == 0
        least = {i: max(c.narrowest, c.comfortable * spare) for i, c in enumerate(columns) if c.narrowest}
        slack = {i: widths[i] - width for i, width in least.items() if widths[i] > width}
        if slack:
            widths[max(slack, key=lambda i: slack[i])] -= 1
        elif droppable:
            natural[droppable.pop(0)] = 0
            widths[:] = natural
        else:
            return


def _joined(row: Sequence[Text], columns: Sequence[Column], widths: list[int]) -> Text:
    cells = [(text, column, width) for text, column, width in zip(row, columns, widths, strict=True) if width]
    for text, column, width in cells:
        if column.right:
            text.pad_left(width - text.cell_len)
        else:
            text.truncate(width, overflow="ellipsis", pad=True)
    line = Text(_GAP).join(text for text, _, _ in cells)
    line.rstrip()
    return line


def _joined_plain(row: Sequence[Text], columns: Sequence[Column], widths: list[int]) -> Text:
    """The same line without its styles, which is several times quicker to make. A pipe may get thousands."""
    cells = (_fitted(text, column, width) for text, column, width in zip(row, columns, widths, strict=True) if width)
    return Text(_GAP.join(cells).rstrip())


def _fitted(text: Text, column: Column, width: int) -> str:
    plain, spare = text.plain, width - _width(text)
    if column.right:
        return " " * spare + plain
    if spare >= 0:
        return plain + " " * spare
    return f"{plain[: width - 1] if plain.isascii() else set_cell_size(plain, width - 1)}…"


def _width(text: Text) -> int:
    return len(plain) if (plain := text.plain).isascii() else text.cell_len


def _state(session: Session, below: ShownState | None) -> Text:
    """The session's state, with that of a descendant that is at work or waits, so that neither is overlooked."""
    own = session.shown_state
    state = Text(own, _STATE_STYLES[own])
    if below is None or own in (below, "waiting"):
        return state
    return Text.assemble(state, ", ", (f"child {below}", _STATE_STYLES[below]))


def _flags(session: Session) -> list[str]:
    if session.looped:
        return ["loop cut"]
    flags = {
        session.provenance: session.provenance in ("inferred", "unattributed"),
        "fork": session.forked_from is not None,
        "closed": session.closed,
    }
    return [flag for flag, raised in flags.items() if raised]


def _tokens(count: int | None, direction: str) -> Text:
    return Text() if count is None else Text.assemble(figures.scaled(count), (f" {direction}", "dim"))
