"""Take a plugin's facts about one source, and file them in the batch."""

from ...archive import Archive
from ...archive.evidence import Offer
from ...archive.identities import Identity
from ...archive.launches import Launched
from ...archive.search import searchable
from ...discovery import folders
from ...model import clock, places
from ...model.digest import digest
from ...model.facts import Launch, Message, Traits, Usage
from ...model.session import Link, LinkKind, Ref
from ...model.source import Source
from ...vendors import PLUGINS
from ...vendors.records import Record
from .batch import Batch
from .cross_vendor import Overhearing


class Ledger:
    """Implements `Facts`."""

    def __init__(self, archive: Archive, batch: Batch, source: Source, memory: Record) -> None:
        self.position: tuple[int, int, int, int, int] = (source.id, 0, 0, 0, 0)
        """The fields of a `Position`, in a plain tuple because one is made for every record."""
        self._archive = archive
        self._batch = batch
        self._source = source
        self._shared_keys = PLUGINS[source.vendor].unmarked_copies
        self._key_space = f"/{source.owner}/{source.vendor}" if source.owner else source.vendor
        self._traits: dict[int, Traits] = {}
        self._folders: set[str] = set()
        self._overhearing: Overhearing | None = Overhearing(PLUGINS[source.vendor], memory, self, batch.failures)

    def traits(self, session: Ref) -> Traits:
        number = self._id(session)
        if number not in self._traits:
            self._traits[number] = self._archive.sessions.traits(number, self._source.id)
        return self._traits[number]

    def take_traits(self, traits: dict[Ref, Traits]) -> bool:
        """For a source that has said nothing yet. False, and none is taken, if two names are one session's."""
        numbered = {self._id(session): said for session, said in traits.items()}
        if len(numbered) == len(traits):
            self._traits.update(numbered)
        return len(numbered) == len(traits)

    def messages(self, session: Ref, messages: list[Message], at: int | None, inherited: bool) -> None:
        number, batch = self._id(session), self._batch
        for part, message in enumerate(messages):
            key, role, kind, text, _, _, spill, own_time = message
            row = (self._key(number, key), number, *self.position, part, role, kind, own_time or at, spill, inherited)
            batch.messages.append(row)
            batch.texts.append(searchable(kind, text))
            if spill:
                batch.spills.add((self._source.vendor, spill))
            if not inherited and self._overhearing:
                self._overhearing.hear(session, message, own_time or at)

    def usage(self, session: Ref, usage: Usage, at: int | None, inherited: bool) -> None:
        number = self._id(session)
        self._batch.responses.append(
            (number, self._key(number, usage.key), *self.position[:2], at, *usage[1:], inherited)
        )

    def inherited_so_far(self, session: Ref) -> None:
        self._batch.inherited[self._id(session), self._source.id] = self.position[1]

    def link(self, child: Ref, parent: Ref, kind: LinkKind, call: str | None, at: int | None) -> None:
        source, line = self.position[:2]
        self._batch.links.append(Link(self._id(child), self._id(parent), kind, source, line, call, at, clock.now()))

    def offer(self, parent: Ref, token: str, call: str, at: int | None) -> None:
        self._batch.offers.append(Offer(token, self._id(parent), self._source.id, self.position[1], call, at))

    def claim(self, child: Ref, token: str) -> None:
        self._batch.claims.append((token, self._id(child)))

    def launch(self, parent: Ref, launch: Launch) -> None:
        self._batch.launches.append(Launched(self._id(parent), *self.position[:2], launch))

    def start(self, child: Ref, token: str, at: int | None) -> None:
        self._batch.starts.append((self._id(child), token, at))

    def same(self, record: Ref, session: Ref) -> None:
        self._batch.identities.append(Identity(self._id(record), self._id(session), "same", *self.position[:2]))

    def bears(self, session: Ref, name: Ref) -> None:
        self._batch.identities.append(Identity(self._id(name), self._id(session), "name", *self.position[:2]))

    def name_folder(self, key: str, path: str) -> None:
        self._batch.folder_names[key] = path

    def alias(self, session: Ref, other: Ref) -> None:
        self._batch.aliases.add((self._id(session), other))

    def origin(self, session: Ref, origin: Ref) -> None:
        self._batch.origins.add((self._id(session), self._id(origin)))

    def folder(self, path: str) -> None:
        self._folders.add(path)

    def save(self) -> None:
        for forgotten in self._archive.tombstones.forgotten_among(self._traits.keys() - {self._source.session}):
            del self._traits[forgotten]
        self._archive.sessions.save_traits(self._source.id, self._traits.items())
        self._batch.touched.update(self._traits)
        if (session := self._source.session) and self._folders:
            record_folders(self._archive, self._batch, session, self._folders)

    def _id(self, ref: Ref) -> int:
        vendor, sessions = ref.vendor or self._source.vendor, self._archive.sessions
        number = self._batch.ids.get((vendor, ref))
        if number is None:
            number = self._batch.ids[vendor, ref] = sessions.find_or_create(vendor, ref)
        return number

    def _key(self, session: int, key: str) -> int:
        return digest(f"{self._key_space if self._shared_keys else session} {key}".encode())


def record_folders(archive: Archive, batch: Batch, session: int, recorded: set[str]) -> None:
    """Resolved now, because a worktree is often gone by the time its session is uploaded."""
    for folder in recorded - archive.streams.folders(session).keys():
        if folder not in batch.resolved:  # A user's folder is on another machine.
            batch.resolved[folder] = places.printable(folder if archive.owner else folders.resolve(folder).home)
        archive.streams.add_folder(session, folder, batch.resolved[folder])
