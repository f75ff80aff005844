"""The facts of one transaction as rows, gathered so that they can be written in bulk."""

from dataclasses import fields
from typing import Any

from ...archive import Archive
from ...archive.facts.calls import Call, Outcome
from ...archive.lineage.evidence import Offer
from ...archive.lineage.identities import Identity
from ...archive.lineage.launches import Launched
from ...discovery import folders
from ...model import clock, places
from ...model.digest import digest
from ...model.facts import Facts, Traits
from ...model.session import Link, Ref
from ...model.source import Source
from ...vendors import PLUGINS
from . import received
from .conversation_rows import ConversationRows


class Batch:
    def __init__(self, archive: Archive) -> None:
        self.touched: set[int] = set()
        """Sessions whose rows must be merged again."""
        self.messages: list[tuple[Any, ...]] = []
        self.search_texts: list[bytes] = []
        """Parallel to `messages`."""
        self.calls: list[Call] = []
        """Until they are written, each names its message by its place in `messages`."""
        self.outcomes: list[Outcome] = []
        """The same goes for these."""
        self.undone: list[tuple[int, int, int, int, int | None, bool]] = []
        self.rewound: dict[int, int] = {}
        """For each generation of a file that a rewind has cut short, the generation that took its place."""
        self.covered: list[tuple[int, int, int]] = []
        """An earlier generation of a file, and the times between which a later total includes its responses."""
        self.injected: list[tuple[int, int]] = []
        self.responses: list[tuple[Any, ...]] = []
        self.links: list[Link] = []
        self.offers: list[Offer] = []
        self.claims: list[tuple[str, int]] = []
        self.launches: list[Launched] = []
        self.starts: list[tuple[int, str, int | None]] = []
        self.identities: list[Identity] = []
        self.aliases: set[tuple[int, Ref]] = set()
        self.origins: set[tuple[int, int]] = set()
        self.inherited: dict[tuple[int, int], int] = {}
        """For a session and a source, the line before which everything is copied history."""
        self.plugin_failures: dict[str, str] = {}
        self.overflow_files: set[tuple[str, str]] = set()
        """The vendor and name of each attachment that arrived, or that a new message points to."""
        self._archive = archive
        self._ids: dict[tuple[str, Ref], int] = {}
        self._resolved: dict[str, str] = {}

    def add(self, source: Source, facts: Facts, rows: ConversationRows) -> None:
        """Take the facts of a step, with each session's name turned into its id."""
        ids = _Ids(self, source)
        self._save_traits(source, facts, ids)
        self._add_conversation(source, facts, rows, ids)
        self._add_lineage(source.id, facts, ids)
        for span in facts.covered:
            self.covered += ((earlier, *span) for earlier in self._archive.sources.earlier_forms(source))
        for key, folder in facts.folder_names.items():  # At once, since an exclusion may ask about the next file.
            self.touched.update(self._archive.sessions.name_folder(key, folder))
        self.plugin_failures |= facts.plugin_failures
        self._archive.sources.count_unknown(source.id, facts.unknown_records)
        if source.session and facts.folders:
            self.record_folders(source.session, facts.folders)

    def find(self, source: Source, ref: Ref) -> int | None:
        """The session that the source means by this name, if there is one."""
        if source.given and source.session and (given := received.given_of(source)) and ref == given.header.session:
            return source.session
        vendor = ref.vendor or source.vendor
        if (session := self._ids.get((vendor, ref)) or self._archive.sessions.find(vendor, ref)) is not None:
            self._ids[vendor, ref] = session
        return session

    def find_or_create(self, source: Source, ref: Ref) -> int:
        return self.find(source, ref) or self._archive.sessions.find_or_create(ref.vendor or source.vendor, ref)

    def also_known_as(self, session: int, vendor: str, ref: Ref) -> int:
        self._ids[vendor, ref] = session
        self.aliases.add((session, ref))
        return session

    def record_folders(self, session: int, recorded: set[str]) -> None:
        """They are resolved now, because a worktree is often gone by the time its session is uploaded."""
        archive = self._archive
        for folder in recorded - archive.streams.folders(session).keys():
            if folder not in self._resolved:  # A user's folder is on another machine.
                self._resolved[folder] = places.printable(folder if archive.owner else folders.resolve(folder).home)
                if not archive.owner and self._resolved[folder] not in (folder, folders.UNKNOWN):
                    archive.worktrees.remember(folder, self._resolved[folder])
            archive.streams.add_folder(session, folder, self._resolved[folder])

    def _save_traits(self, source: Source, facts: Facts, ids: "_Ids") -> None:
        sessions, by_id = self._archive.sessions, dict[int, Traits]()
        for ref, traits in facts.sessions.items():
            session, continued = ids[ref], ref in facts.continued
            if session not in by_id and continued:
                by_id[session] = traits
            elif (stored := sessions.traits(session, source.id)) or session in by_id:  # It goes by two names.
                before = Traits.from_json(stored)
                _add_changes(by_id.setdefault(session, before), traits, before if continued else Traits())
            else:
                by_id[session] = traits
        for forgotten in self._archive.tombstones.forgotten_among(by_id.keys() - {source.session}):
            del by_id[forgotten]
        sessions.save_traits(source.id, by_id.items())
        self.touched.update(by_id)

    def _add_conversation(self, source: Source, facts: Facts, rows: ConversationRows, ids: "_Ids") -> None:
        shared = PLUGINS[source.vendor].unmarked_copies
        key_space = f"/{source.owner}/{source.vendor}" if source.owner else source.vendor

        def key_of(session: int, key: str) -> int:
            return digest(f"{key_space if shared else session} {key}".encode())

        first, sessions = len(self.messages), [ids[ref] for ref, _, _ in rows.messages]
        for session, (_, key, columns) in zip(sessions, rows.messages, strict=True):
            self.messages.append((key_of(session, key), session, source.id, *columns))
        self.search_texts += rows.search_texts
        self.overflow_files.update((source.vendor, name) for name in rows.overflow_files)
        for index, columns, steps, nested in rows.calls:
            self.calls.append(Call(first + index, sessions[index], *columns, steps=steps, nested=nested))
        for index, call, columns in rows.results:
            self.outcomes.append(Outcome(sessions[index], call, first + index, first + index, *columns))
        for ref, call in facts.failures:
            self.outcomes.append(Outcome(ids[ref], call, len(self.messages), None, None, True))
        for ref, line, first, last, undone in facts.undone:
            keys = key_of(ids[ref], first), None if last is None else key_of(ids[ref], last)
            self.undone.append((ids[ref], source.id, line, *keys, undone))
        self.injected += ((key_of(ids[ref], key), ids[ref]) for ref, key in facts.injected_keys)
        for ref, key, columns in rows.responses:
            self.responses.append((ids[ref], key_of(ids[ref], key), source.id, *columns))
        self.inherited.update(((ids[ref], source.id), line) for ref, line in facts.inherited_before.items())

    def _add_lineage(self, source: int, facts: Facts, ids: "_Ids") -> None:
        for child, parent, kind, line, call, at in facts.links:
            self.links.append(Link(ids[child], ids[parent], kind, source, line, call, at, clock.now()))
        self.offers += (Offer(token, ids[ref], source, line, call, at) for ref, token, line, call, at in facts.offers)
        self.claims += ((token, ids[child]) for child, token in facts.claims)
        self.launches += (Launched(ids[parent], source, line, launch) for parent, line, launch in facts.launches)
        self.starts += ((ids[child], token, at) for child, token, at in facts.starts)
        self.identities += (Identity(ids[a], ids[b], kind, source, line) for a, b, kind, line in facts.identities)
        self.aliases.update((ids[session], other) for session, other in facts.aliases)
        self.origins.update((ids[session], ids[origin]) for session, origin in facts.origins)


class _Ids(dict[Ref, int]):
    """The id of each session that a source names. One that is new to the archive is created."""

    def __init__(self, batch: Batch, source: Source) -> None:
        self._batch = batch
        self._source = source

    def __missing__(self, ref: Ref) -> int:
        session = self[ref] = self._batch.find_or_create(self._source, ref)
        return session


def _add_changes(traits: Traits, after: Traits, before: Traits) -> None:
    changes = {f.name: value for f in fields(Traits) if (value := getattr(after, f.name)) != getattr(before, f.name)}
    for name, value in changes.items():
        setattr(traits, name, value)
