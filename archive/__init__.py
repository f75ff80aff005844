"""All storage, and every query."""

from collections.abc import Generator
from contextlib import contextmanager
from typing import Self

from ..model import places
from .chunks import Chunks
from .copies import Copies
from .database import Database
from .deliveries import Deliveries
from .evidence import Evidence
from .files import Files
from .identities import Identities
from .items import Items
from .launches import Launches
from .listing import Listing
from .messages import Messages
from .plugins import Plugins
from .search import Search
from .sessions import Sessions
from .sources import Sources
from .spending import Spending
from .streams import Streams


class Archive:
    """One connection, for one thread at a time. Changes are made inside `writing()`."""

    def __init__(self, *, durable: bool = True) -> None:
        database = Database(places.archive_file(), durable=durable)
        self.database = database
        self.reading = database.reading
        self.chunks = Chunks(database)
        self.copies = Copies(database)
        self.deliveries = Deliveries(database)
        self.evidence = Evidence(database)
        self.files = Files(database)
        self.identities = Identities(database)
        self.items = Items(database)
        self.launches = Launches(database)
        self.listing = Listing(database)
        self.messages = Messages(database)
        self.plugins = Plugins(database)
        self.search = Search(database)
        self.sessions = Sessions(database)
        self.sources = Sources(database)
        self.spending = Spending(database)
        self.streams = Streams(database)

    @contextmanager
    def writing(self) -> Generator[None]:
        try:
            with self.database.writing():
                yield
                self.chunks.flush()
        finally:
            self.chunks.reset()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.chunks.close()
        self.database.close()
