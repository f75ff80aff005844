"""Histories that are large in different ways. Each comes with a way to append a line where it should hurt most."""

import random
import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from opencode_store import DAY, Database

from .agents import append
from .generator import Library
from .histories import History, generated
from .writers import Claude, Codex, asked

_LONG_AGO = datetime(2026, 6, 1, tzinfo=UTC)


class Query(NamedTuple):
    words: list[str]
    is_right: Callable[[Any], bool]
    """It is given the command's JSON."""


class Grown(NamedTuple):
    history: History
    append: Callable[[str], Any]
    queries: tuple[Query, ...] = ()


@cache
def _library() -> Library:
    return Library(random.Random(1))


def _finished(writer: Any, home: Path) -> dict[str, Any]:
    writer.finish("Done.")
    writer.close()
    return writer.truth(home)


def _append_later(writer: Any, text: str) -> None:
    writer.clock = datetime.now(UTC)
    writer.open()
    with writer.file:
        append(writer, text)
        if isinstance(writer, Codex):  # Claude Code's line holds its own tokens.
            writer.usage()


def _around(writer: Any, home: Path, others: list[dict[str, Any]]) -> Grown:
    return Grown(History(home, [*others, _finished(writer, home)]), partial(_append_later, writer))


def sessions(folder: Path, count: int) -> Grown:
    history = generated(folder, count, steps=40)
    return _around(asked(Codex(history.home, at=_LONG_AGO)), history.home, history.known)


def files(folder: Path, count: int) -> Grown:
    home, known, chance = folder / "home", [], random.Random(1)
    for index in range(count - 1):
        at, cwd = _LONG_AGO + timedelta(hours=index % 2400), f"/home/dev/project{index % 40}"
        known.append(_finished(asked((Codex, Claude)[index % 2](home, rng=chance, at=at, cwd=cwd)), home))
    return _around(asked(Claude(home, at=_LONG_AGO)), home, known)


def rollout(folder: Path, megabytes: int) -> Grown:
    writer, cut = asked(Codex(folder / "home", rng=random.Random(1), at=_LONG_AGO)), _library().cut
    while writer.file.tell() < megabytes * 1e6:
        writer.step(cut(150), "cat cart.py", cut(6000))
    return _around(writer, folder / "home", [])


def children(folder: Path, count: int) -> Grown:
    home, known, cut = folder / "home", [], _library().cut
    parent = asked(Codex(home, rng=random.Random(1), at=_LONG_AGO))
    for _ in range(count):
        child = asked(Codex(home, parent))
        for _ in range(10):
            child.step(cut(150), "cat cart.py", cut(1200))
        known.append(_finished(child, home))
    return _around(parent, home, known)


def edits(folder: Path, count: int) -> Grown:
    """Every child of one parent rewrites ten lines of the same file."""
    home, known, chance, file = folder / "home", [], random.Random(1), folder / "shop/cart.py"
    parent = asked(Codex(home, rng=chance, at=_LONG_AGO, cwd=str(file.parent)))
    lines = [f"price_{number} = lookup({number})" for number in range(300)]
    authors: list[str | None] = [None] * len(lines)
    for serial in range(count):
        child = asked(Codex(home, parent, cwd=str(file.parent)))
        for number in chance.sample(range(len(lines)), 10):
            before, lines[number], authors[number] = lines[number], f"price_{number} = tariff({serial})", child.id
            child.edit(str(file), before, lines[number])
        parent.clock = child.clock
        known.append(_finished(child, home))
    file.parent.mkdir()
    file.write_text("\n".join([*lines, ""]))
    blame = Query(["blame", str(file)], lambda blamed: [line["session"] for line in blamed] == authors)
    changes = Query(["changes", parent.id, "--tree"], lambda changed: len(changed["files"]) == count)
    return _around(parent, home, known)._replace(queries=(blame, changes))


class _QuickDatabase(Database):
    """Keeps one connection while it is filled: each close is a checkpoint."""

    held: sqlite3.Connection | None = None

    def connect(self) -> AbstractContextManager[sqlite3.Connection]:
        return nullcontext(self.held) if self.held else super().connect()


def opencode(folder: Path, count: int) -> Grown:
    database, known = _QuickDatabase(folder / "home", age=30 * DAY), []
    with database.connect() as database.held:
        for _ in range(count):
            session = database.session(2).turn(_library().cut(400), _library().cut(200))
            known.append({"id": session.id, "parent": None, "output_tokens": session.spent[1]})
    database.held = None

    def append_row(text: str) -> None:
        database.clock = int(datetime.now(UTC).timestamp() * 1000)
        session.message("user", {"text": text})

    return Grown(History(folder / "home", known), append_row)


SHAPES = {  # With what is counted, and how many make the smaller size.
    "history": (sessions, "sessions", 1000),
    "files": (files, "small files", 5000),
    "rollout": (rollout, "MB in one rollout", 200),
    "children": (children, "children of one parent", 100),
    "edits": (edits, "children that edit one file", 200),
    "opencode": (opencode, "OpenCode sessions", 500),
}
