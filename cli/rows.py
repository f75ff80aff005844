"""One readable line per agent, in columns that fit the terminal."""

from collections.abc import Sequence

from rich.text import Text

from ..archive import Archive
from ..model import clock
from ..model.session import Session, State
from . import figures
from .terminal import console, one_line

_STATE_STYLES: dict[State, str] = {
    "running": "bold yellow",
    "completed": "green",
    "no_answer": "magenta",
    "failed": "bold red",
    "interrupted": "red",
    "unfinished": "magenta",
}
_WIDEST_TITLE = 70
_NARROWEST_TITLE = 12
_WIDEST_ROLE = 20

Cell = tuple[Text, str]
"""Its text, and its alignment: "<" or ">"; or "~" for the one column that gives way."""


def short_id(archive: Archive, session: Session) -> str:
    """Long enough to be pasted back, also after more sessions have arrived."""
    label = session.label
    # A version 7 UUID opens with the time: its first 8 characters hold for a minute, its first 13 for a millisecond.
    least = 13 if label[8:15:5] == "--" and label[14:15] == "7" else 8
    if label != session.name:
        least = len(session.name) + 9
    length = max(least, archive.listing.distinct_length(label))
    return one_line(label[: length + (label[length - 1 : length] == "-")])


def describe(session: Session) -> list[Cell]:
    """Role, title, state, duration and tokens."""
    if not session.listed:
        return [(Text(), "<"), (Text("no transcript", "dim italic"), "~"), (Text("missing", "dim"), "<")]
    fallback = "subagent" if session.verdict == "subagent" else session.vendor
    role = Text(one_line(session.agent or session.wire_type or fallback), "blue")
    role.truncate(_WIDEST_ROLE, overflow="ellipsis")
    title = Text.assemble(*((f"[{flag}] ", "yellow") for flag in _flags(session)))
    title.append(one_line(session.title or session.prompt or ""))
    end = clock.now() if session.state == "running" else session.updated_at
    lasted = figures.duration(end - session.started_at) if end and session.started_at else ""
    return [
        (role, "<"),
        (title, "~"),
        (Text(session.state, _STATE_STYLES[session.state]), "<"),
        (Text(lasted), ">"),
        (_tokens(session.input_tokens, "in"), ">"),
        (_tokens(session.output_tokens, "out"), ">"),
    ]


def aligned(rows: Sequence[Sequence[Cell]]) -> list[Text]:
    widths: dict[int, int] = {}
    for row in rows:
        for index, (text, _) in enumerate(row):
            widths[index] = max(widths.get(index, 0), text.cell_len)
    flexible = next((index for row in rows for index, (_, how) in enumerate(row) if how == "~"), None)
    if flexible is not None:
        others = sum(width + 2 for index, width in widths.items() if index != flexible)
        room = console().width - others if console().is_terminal else _WIDEST_TITLE
        widths[flexible] = min(widths[flexible], _WIDEST_TITLE, max(room, _NARROWEST_TITLE))
    return [_joined(row, widths) for row in rows]


def _joined(row: Sequence[Cell], widths: dict[int, int]) -> Text:
    for index, (text, how) in enumerate(row):
        if how == ">":
            text.pad_left(widths[index] - text.cell_len)
        else:
            text.truncate(widths[index], overflow="ellipsis", pad=True)
    line = Text("  ").join(text for index, (text, _) in enumerate(row) if widths[index])
    line.rstrip()
    return line


def _flags(session: Session) -> list[str]:
    if session.looped:
        return ["loop cut"]
    if session.provenance in ("inferred", "unattributed"):
        return [session.provenance]
    return ["fork"] if session.forked_from else []


def _tokens(count: int | None, direction: str) -> Text:
    return Text() if count is None else Text.assemble(figures.scaled(count), (f" {direction}", "dim"))
