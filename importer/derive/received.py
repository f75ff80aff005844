"""What differs when a source came over the wire."""

from dataclasses import dataclass

import msgspec

from ...archive import Archive
from ...model.facts import Header, Launch
from ...model.session import LinkKind, Ref, Verdict
from ...model.source import Source
from ...model.wire import Name
from ...vendors import records
from ...vendors.fields import tables
from ...vendors.records import Parsed, Record
from .batch import Batch
from .ledger import Ledger

PLACEHOLDER = "kintail_placeholder"


@dataclass(frozen=True, slots=True)
class Given:
    """Whose a source is, where that is not judged from its lines."""

    session: Name
    named: Name
    verdict: Verdict
    continues: bool = False
    born: int | None = None
    stated: bool = False
    """The client states the lineage, so none is taken from the lines."""
    under: Name | None = None
    """The root of its stream."""

    @property
    def header(self) -> Header:
        return Header(Ref(self.named.name, self.named.scope), self.verdict, self.continues, self.born)


def given_of(source: Source) -> Given | None:
    return msgspec.json.decode(source.given, type=Given) if source.given else None


def parse(source: Source, line: bytes | None) -> Parsed:
    """A damaged line travels as a placeholder, which holds the records that were salvaged from it."""
    parsed = records.parse(line)
    if source.owner and len(parsed.records) == 1 and parsed.records[0].get("type") == PLACEHOLDER:
        return Parsed(tables(parsed.records[0].get("salvaged")), True)
    return parsed


class StatedLedger(Ledger):
    """Takes messages, usage and traits. The client saw more than these lines, so it alone speaks of lineage."""

    def __init__(self, archive: Archive, batch: Batch, source: Source, memory: Record, own: Ref) -> None:
        super().__init__(archive, batch, source, memory)
        self._overhearing = None
        self._own = own

    def link(self, child: Ref, parent: Ref, kind: LinkKind, call: str | None, at: int | None) -> None: ...

    def offer(self, parent: Ref, token: str, call: str, at: int | None) -> None: ...

    def claim(self, child: Ref, token: str) -> None: ...

    def launch(self, parent: Ref, launch: Launch) -> None: ...

    def start(self, child: Ref, token: str, at: int | None) -> None: ...

    def same(self, record: Ref, session: Ref) -> None: ...

    def bears(self, session: Ref, name: Ref) -> None: ...

    def alias(self, session: Ref, other: Ref) -> None: ...

    def _id(self, ref: Ref) -> int:
        return self._source.session if ref == self._own and self._source.session else super()._id(ref)
