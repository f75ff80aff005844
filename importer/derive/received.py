"""What differs when a source came over the wire."""

from dataclasses import dataclass
from functools import lru_cache

from ...model.facts import Header
from ...model.session import Ref, Verdict
from ...model.source import Source
from ...model.wire import Name
from ...vendors import records
from ...vendors.fields import tables
from ...vendors.records import Parsed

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
    return _decoded(source.given) if source.given else None


@lru_cache(1)  # One step asks several times.
def _decoded(given: str) -> Given:
    import msgspec  # Only a server has such sources.

    return msgspec.json.decode(given, type=Given)


def parse(source: Source, line: bytes | None) -> Parsed:
    """A damaged line travels as a placeholder, which holds the records that were salvaged from it."""
    parsed = records.parse(line)
    if source.owner and len(parsed.records) == 1 and parsed.records[0].get("type") == PLACEHOLDER:
        return Parsed(tables(parsed.records[0].get("salvaged")), True)
    return parsed
