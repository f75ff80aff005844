"""All storage, and every query."""

import os
from collections.abc import Generator
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from typing import Self

from ..model import places
from ..model.errors import ArchiveError, KintailError
from ..model.session import LOCAL
from .database import Database
from .engines.sqlite import SQLite
from .erasing.erasure import Erasure
from .erasing.forgotten import Forgotten
from .erasing.tombstones import Tombstones
from .facts.calls import Calls
from .facts.copies import Copies
from .facts.messages import Messages
from .facts.observations import Observations
from .facts.plugins import Plugins
from .facts.responses import Responses
from .facts.sessions import Sessions
from .lineage.evidence import Evidence
from .lineage.identities import Identities
from .lineage.launches import Launches
from .lineage.left_out import LeftOutLaunches
from .raw.chunks import Chunks
from .raw.files import Files
from .raw.items import Items
from .raw.skips import Skips
from .raw.sources import Sources
from .schema import Schema
from .serving.inbox import Inbox
from .serving.receipts import Receipts
from .serving.signins import SignIns
from .serving.tokens import Tokens
from .serving.users import Users
from .uploading.deliveries import Deliveries
from .uploading.destinations import Destinations
from .uploading.sharing import Sharing
from .uploading.streams import Streams
from .uploading.worktrees import Worktrees
from .viewing.changes import Changes
from .viewing.listing import Listing
from .viewing.projects import Projects
from .viewing.search import Search
from .viewing.spending import Spending
from .viewing.viewers import Viewer

_LONGEST_OWNER = 200  # Bytes.


class Archive:
    """One connection, for one thread at a time. Changes are made inside `writing()`."""

    def __init__(self, viewer: Viewer = LOCAL, *, durable: bool = True, only_reads: bool = False) -> None:
        """Unless a viewer is given, no private session of a server's users is listed, found or counted.

        With `only_reads`, an archive that cannot be opened for writing, as on a full disk, is opened without.
        """
        database = _open(durable, only_reads)
        schema = Schema(database)
        self.database = database
        self._writing = False
        self.calls = Calls(database)
        self.chunks = Chunks(database)
        self.copies = Copies(database)
        self.deliveries = Deliveries(database)
        self.destinations = Destinations(database)
        self.erasure = Erasure(database, schema)
        self.evidence = Evidence(database)
        self.files = Files(database)
        self.identities = Identities(database)
        self.inbox = Inbox(database)
        self.items = Items(database)
        self.launches = Launches(database)
        self.left_out_launches = LeftOutLaunches(database)
        self.messages = Messages(database)
        self.observations = Observations(database)
        self.plugins = Plugins(database, schema)
        self.receipts = Receipts(database)
        self.responses = Responses(database)
        self.sessions = Sessions(database, schema)
        self.sharing = Sharing(database, self.sessions)
        self.signins = SignIns(database)
        self.skips = Skips(database)
        self.sources = Sources(database)
        self.streams = Streams(database)
        self.tokens = Tokens(database)
        self.tombstones = Tombstones(database)
        self.users = Users(database)
        self.worktrees = Worktrees(database)
        self.forgotten = Forgotten(database, self.sessions)
        self._set_viewer(viewer)
        self.apply_choices()

    def apply_choices(self) -> None:
        """Bring a restored, new or upgraded archive into line with the user's choices, which are kept outside it.

        A failure stops uploads and nothing else, so that an archive on a full disk can still be read.
        """
        self.destinations.blocked_by = None
        for choices in (self.destinations, self.forgotten, self.worktrees):
            try:
                if not choices.file.is_applied():
                    with self.writing(LOCAL):
                        choices.apply_file()
            except (ArchiveError, OSError) as error:
                self.destinations.blocked_by = str(error)

    @property
    def owner(self) -> str:
        return self.database.owner

    def seen_by(self, viewer: Viewer) -> "Archive":
        """The same connection, with listings, searches and usage that show only what this viewer may see."""
        view = copy(self)
        view._set_viewer(viewer)
        return view

    def _set_viewer(self, viewer: Viewer) -> None:
        self.changes = Changes(self.database, viewer)
        self.listing = Listing(self.database, viewer)
        self.projects = Projects(self.database, viewer)
        self.search = Search(self.database, viewer)
        self.spending = Spending(self.database, viewer)

    @contextmanager
    def acting_for(self, owner: str) -> Generator[None]:
        """Within the block, every name, token and file that is looked up or written is the owner's."""
        if "/" in owner or len(owner.encode()) > _LONGEST_OWNER:
            raise KintailError(f"a user's name must have no slash, and at most {_LONGEST_OWNER} bytes")
        if self._writing and owner != self.owner:
            raise RuntimeError("a transaction writes for one owner")
        before, self.database.owner = self.owner, owner
        try:
            yield
        finally:
            self.database.owner = before

    def reading(self) -> AbstractContextManager[None]:
        """A block that sees the archive as of one moment."""
        return self.database.reading()

    @contextmanager
    def writing(self, owner: str | None = None) -> Generator[None]:
        """One transaction, for the owner given, or else the one that is being acted for."""
        try:
            with self.acting_for(self.owner if owner is None else owner), self.database.writing():
                self._writing = True
                yield
                self.chunks.flush()
        finally:
            self._writing = False
            self.chunks.reset()

    def close(self) -> None:
        self.chunks.close()
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def postgres_url() -> str:
    """Empty if the archive is SQLite."""
    return os.environ.get("KINTAIL_DATABASE_URL", "").strip()


def _open(durable: bool, only_reads: bool) -> Database:
    if not (url := postgres_url()):
        return SQLite(places.archive_file(), durable=durable, only_reads=only_reads)
    try:
        from .engines.postgres import PostgreSQL
    except ImportError as error:
        raise ArchiveError(
            "KINTAIL_DATABASE_URL is set, but psycopg cannot be loaded; install kintail with its `postgres` extra"
        ) from error
    return PostgreSQL(url, durable=durable)
