"""Learn whose a file is, and where its session began, without archiving any of it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import dropwhile, islice
from typing import Any, Self

import orjson

from ...discovery import folders
from ...discovery.files import Found
from ...model import places
from ...model.facts import Facts, Traits
from ...model.session import LOCAL, Ref
from ...model.source import Source, SourceKind
from ...vendors import PLUGINS
from ..derive.parse import Step, header_of, parse
from ..lines import Line

Content = Callable[[int], Iterable[Line]]
"""Gives a file's lines from the one at that offset, or from the top if it cannot seek."""

_OPENING = 50  # Lines, in which a session has named its parent if it ever does.
_LONGEST_OPENING = 2000  # Lines, after which a session is taken to name no folder.


@dataclass(slots=True)
class Peek:
    """What a look at a file's opening shows: ids, folders and times, and nothing that was said."""

    vendor: str
    name: str
    kind: SourceKind
    host: Ref | None = None
    """The session in whose own folder the file lies."""
    session: Ref | None = None
    is_child: bool = False
    continues: bool = False
    aliases: list[Ref] = field(default_factory=list[Ref])
    parents: list[Ref] = field(default_factory=list[Ref])
    folders: list[str] = field(default_factory=list[str])
    """Every name for the one it began in."""
    folder_key: str | None = None
    is_guess: bool = False
    """The folders are all that it worked in, and count only until `folder_key` is known."""
    has_messages: bool = False
    is_running: bool = False
    updated_at: int | None = None

    def dump(self) -> str:
        return orjson.dumps(self, default=list).decode()

    @classmethod
    def load(cls, dumped: str) -> Self:
        fields: dict[str, Any] = orjson.loads(dumped)
        fields |= {key: fields[key] and Ref(*fields[key]) for key in ("host", "session")}
        fields |= {key: [Ref(*ref) for ref in fields[key]] for key in ("aliases", "parents")}
        return cls(**fields)


def peek(found: Found, name: str, content: Content, *, whole: bool) -> Peek:
    """Only a transcript's or a sidecar's content is read, and without `whole` only its opening."""
    kind = found.claimed.kind
    seen = Peek(found.vendor, name, kind, PLUGINS[found.vendor].belongs_to(found.relative))
    source = blank_source(found, name)
    sessions: dict[Ref, Traits] = {}
    touched: set[str] = set()
    for step in parse_in_steps(source, content, sessions) if kind in ("transcript", "sidecar") else ():
        if header := header_of(step.source):
            seen.session, seen.continues, seen.is_child = header.session, header.continues, header.verdict == "subagent"
        elif kind == "sidecar":
            seen.session = next(iter(sessions), None)
        touched |= step.facts.folders
        if seen.session in sessions:
            _note(seen, step.facts, sessions, touched)
            is_placed = (seen.folders or seen.folder_key) and not seen.is_guess
            if not whole and (is_placed or step.source.line >= _LONGEST_OPENING):
                break
    return seen


def blank_source(found: Found, name: str) -> Source:
    """A source for parsing the file without archiving it."""
    return Source(0, LOCAL, found.vendor, name, 0, found.claimed.kind, "", found.relative, None, False, 0)


def parse_in_steps(source: Source, content: Content, sessions: dict[Ref, Traits]) -> Iterator[Step]:
    """Parse a few lines at a time, from where the source stands. `sessions` stands in for the archive."""

    def known(ref: Ref) -> str | None:
        return sessions[ref].as_json() if ref in sessions else None

    start = source.line_start
    remaining = dropwhile(lambda line: line.start < start, content(start))
    while some := list(islice(remaining, _OPENING)):
        step = parse(source, some, known)
        if step.source.derived < source.derived:  # The verdict came late, so reading starts again from the top.
            remaining = iter(content(0))
        source = step.source
        sessions |= step.facts.sessions
        yield step


def _note(seen: Peek, facts: Facts, sessions: dict[Ref, Traits], touched: set[str]) -> None:
    assert seen.session is not None
    traits = sessions[seen.session]
    same = [(record, session) for record, session, kind, _ in facts.identities if kind == "same"]
    aliases = (other for session, other in (*facts.aliases, *same) if session == seen.session)
    parents = (parent for child, parent, *_ in facts.links if child == seen.session)
    seen.aliases = list(dict.fromkeys((*seen.aliases, *aliases)))
    seen.parents = list(dict.fromkeys((*seen.parents, *parents)))
    if traits.cwd and not seen.folders:
        seen.folders = sorted(map(places.printable, folders.names(traits.cwd)))
    seen.is_guess, seen.is_running = traits.cwd_is_guess, traits.state == "running"
    if seen.is_guess and seen.folders:
        others = (places.printable(name) for folder in touched for name in folders.names(folder))
        seen.folders = sorted({*seen.folders, *others})
        touched.clear()
    seen.folder_key, seen.has_messages = traits.folder_key, seen.has_messages or bool(facts.said)
    seen.updated_at = max(said.updated_at or 0 for said in sessions.values())
