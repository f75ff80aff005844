"""Interpret what a client has stated of a session. Each line of the source is one version, and the last one holds."""

from dataclasses import asdict

import msgspec
import orjson

from ...archive import Archive
from ...archive.lineage.identities import Identity
from ...model import clock
from ...model.facts import Traits
from ...model.session import Link
from ...model.source import Source
from ...model.wire import Name, SessionMetadata
from ...vendors.records import Record
from .batch import Batch


def read_metadata(archive: Archive, batch: Batch, source: Source, record: Record) -> None:
    """Apply one version of a session's metadata. The source's memory keeps the `link` that stands."""
    metadata = msgspec.convert(record, SessionMetadata)

    def number(name: Name) -> int:
        return archive.sessions.find_or_create(name.vendor, name.ref)

    session = number(metadata.session)
    batch.touched.add(session)
    if metadata.description:
        archive.sessions.save_stated(session, source.id, Traits(**asdict(metadata.description)))

    batch.touched.update(archive.identities.drop(session, source.id))
    batch.identities[:] = [identity for identity in batch.identities if identity.source != source.id]
    pairs = [(number(alias), session) for alias in metadata.aliases]
    pairs += [(session, number(metadata.merged_into))] if metadata.merged_into else []
    batch.identities += [Identity(*pair, "same", source.id, source.line) for pair in pairs if pair[0] != pair[1]]

    memory = orjson.dumps({"link": metadata.link}).decode()
    if memory != source.memory:
        source.memory = memory
        archive.evidence.withdraw_stated(source.id)
        for earlier in batch.links:
            earlier.withdrawn |= earlier.source == source.id
        if link := metadata.link:
            stated = number(link.parent), link.true_kind, source.id, source.line, link.call
            batch.links.append(Link(session, *stated, None, clock.now(), basis=link.basis))
