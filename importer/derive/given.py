"""Whose a source is, as a server was told by its client."""

from dataclasses import dataclass
from functools import lru_cache

import msgspec

from ...model.facts import Header
from ...model.session import Ref, Verdict
from ...model.wire import Name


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


@lru_cache(1)  # One step asks several times.
def decoded(given: str) -> Given:
    return msgspec.json.decode(given, type=Given)
