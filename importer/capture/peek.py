"""Learn whose a file is, and where its session began, without archiving any of it."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self, cast

import orjson

from ...discovery import folders
from ...discovery.files import Found
from ...model import places
from ...model.facts import Facts, Header, Message, Traits
from ...model.session import LinkKind, Ref
from ...model.source import SourceKind
from ...vendors import PLUGINS, records
from ...vendors.plugin import Reader, Record

_OPENING = 50  # Records, in which a session has named its parent if it ever does.
_LONGEST_OPENING = 2000  # Records, after which a session is taken to name no folder.


@dataclass(slots=True)
class Sighting:
    """Ids, folders and times, and nothing that was said."""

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
    has_messages: bool = False
    updated_at: int | None = None

    def dump(self) -> str:
        return orjson.dumps(self, default=list).decode()

    @classmethod
    def load(cls, dumped: str) -> Self:
        fields: dict[str, Any] = orjson.loads(dumped)
        fields |= {key: fields[key] and Ref(*fields[key]) for key in ("host", "session")}
        fields |= {key: [Ref(*ref) for ref in fields[key]] for key in ("aliases", "parents")}
        return cls(**fields)


def sight(found: Found, name: str, content: Iterable[records.Parsed], *, whole: bool) -> Sighting:
    """Only a transcript's or a sidecar's content is read, and without `whole` only its opening."""
    plugin, notes = PLUGINS[found.vendor], _Notes()
    sighting = Sighting(found.vendor, name, found.claimed.kind, plugin.belongs_to(found.relative))
    if sighting.kind == "transcript":
        if header := _read(found, content, notes, whole):
            sighting.session, sighting.continues = header.session, header.continues
            sighting.is_child = header.verdict == "subagent"
    elif sighting.kind == "sidecar":
        for record in (record for parsed in content for record in parsed.records):
            with suppress(Exception):
                plugin.annotate(found.relative, record, cast(Facts, notes))
        sighting.session = next(iter(notes.said), None)
    if session := sighting.session:
        traits = notes.traits(session)
        sighting.aliases = [other for ref, other in notes.aliases if ref == session]
        sighting.parents = [parent for child, parent in notes.links if child == session]
        sighting.folders = sorted(map(places.printable, folders.names(traits.cwd))) if traits.cwd else []
        sighting.folder_key, sighting.has_messages = traits.folder_key, notes.has_messages
        sighting.updated_at = max(said.updated_at or 0 for said in notes.said.values())
    return sighting


def _read(found: Found, content: Iterable[records.Parsed], notes: "_Notes", whole: bool) -> Header | None:
    plugin, intact, count = PLUGINS[found.vendor], True, 0
    header: Header | None = None
    reader: Reader | None = None
    waiting: list[Record] = []
    for parsed in content:
        intact &= not parsed.damaged
        for record in parsed.records:
            try:
                header = header or plugin.judge(found.relative, record, intact)
            except Exception:
                intact = False
            if len(waiting) < _LONGEST_OPENING or header:
                waiting.append(record)
        if header:
            traits = notes.traits(header.session)
            traits.verdict = traits.verdict or header.verdict
            for record in waiting:
                with suppress(Exception):
                    reader = reader or plugin.reader(found.relative, header, {}, cast(Facts, notes))
                    reader(record)
            count, waiting = count + len(waiting), []
            if not whole and count >= (_OPENING if traits.cwd or traits.folder_key else _LONGEST_OPENING):
                break
    return header


class _Notes:
    """Stands in for `Facts`, and keeps the few that a sighting needs."""

    def __init__(self) -> None:
        self.said: dict[Ref, Traits] = {}
        self.links: dict[tuple[Ref, Ref], None] = {}
        self.aliases: dict[tuple[Ref, Ref], None] = {}
        self.has_messages = False

    def traits(self, session: Ref) -> Traits:
        return self.said.setdefault(session, Traits())

    def messages(self, session: Ref, messages: list[Message], at: int | None, inherited: bool) -> None:
        self.has_messages |= bool(messages)

    def link(self, child: Ref, parent: Ref, kind: LinkKind, call: str | None, at: int | None) -> None:
        self.links[child, parent] = None

    def alias(self, session: Ref, other: Ref) -> None:
        self.aliases[session, other] = None

    def same(self, record: Ref, session: Ref) -> None:
        self.aliases[record, session] = None

    def _ignore(self, *_: object, **__: object) -> None:
        pass

    usage = inherited_so_far = offer = claim = launch = start = bears = name_folder = origin = folder = _ignore
