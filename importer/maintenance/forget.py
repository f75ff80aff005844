"""Take sessions out of the archive, and leave tombstones so that they are not captured again.

Call `plan` and `erase` in one `archive.writing(owner)`. Their bytes linger in the database's own files until `scrub`.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ...archive import Archive
from ...archive.erasing.tombstones import Tombstone
from ...archive.raw.skips import Skip
from ...discovery.lineage.unnamed_launches import awaited_by
from ...model.errors import KintailError
from ...model.session import LOCAL, Session
from ...model.source import Source
from ...vendors import PLUGINS
from ..derive.apply import apply
from ..derive.batch import Batch
from ..message_text import Texts
from .related import sources_of, with_descendants


class InseparableError(KintailError):
    """A session's lines lie among those of one that is to stay."""


@dataclass(frozen=True, slots=True)
class Plan:
    sessions: dict[int, Session]
    sources: list[tuple[Source, int]]
    """Each source, with the session that it belongs to."""


def plan(archive: Archive, chosen: Iterable[int], *, inferred: bool = False) -> Plan:
    """All that goes with these sessions of the owner that is being acted for. It changes nothing."""
    sessions = with_descendants(archive, chosen, inferred=inferred)
    for session in list(sessions):  # A pruned family has no links left.
        if (tombstone := archive.tombstones.get(session)) and tombstone.reason == "pruned":
            sessions |= {t.session: archive.sessions.get(t.session) for t in archive.tombstones.family(session)}
    if any(session.owner != archive.owner for session in sessions.values()):
        raise KintailError("a session can be erased only for its own user")
    sources = sources_of(archive, sessions)
    going = {source.id for source, _ in sources}
    for session in sessions.values():
        for holder in archive.sources.holding(session.id):
            if holder.id not in going and holder.session:
                host = archive.sessions.get(holder.session).label
                raise InseparableError(
                    f"{session.label} is stored inside the file of {host}, and cannot be erased alone; "
                    f"`kintail forget {host}` erases both"
                )
    return Plan(sessions, sources)


def erase(archive: Archive, plan: Plan, reason: Literal["forgotten", "pruned"] = "forgotten") -> None:
    """Carry out the plan, in the write transaction in which it was made and before anything is appended in that."""
    sessions, tombstones = plan.sessions.values(), archive.tombstones
    roots = {s.id: plan.sessions.get(s.merged_into or s.id, s).root for s in sessions}
    tombstones.add(Tombstone(s.id, reason, roots[s.id], s.declared, s.updated_at) for s in sessions)
    tombstones.count_erasure()
    for source, session in plan.sources:
        tombstones.add_source(source.vendor, source.name, session)
    owners = {source.id: session for source, session in plan.sources}
    for path, name, source in locations(archive, plan):
        archive.skips.save(Skip(path, name, reason, owners[source]))
    if reason == "forgotten":
        archive.skips.make_final(plan.sessions)
    archive.erasure.keep_keys([s.id for s in sessions if s.vendor not in PLUGINS or PLUGINS[s.vendor].unmarked_copies])
    batch = Batch(archive)
    if reason == "pruned":  # The family may come back, and its files would not give these again.
        batch.links = archive.evidence.underivable(plan.sessions)
    scripts = archive.calls.enclosing_others(plan.sessions) if archive.owner == LOCAL else []
    batch.touched = archive.erasure.delete(plan.sessions, owners)
    for call in scripts:  # What they may have started must still stay home.
        archive.left_out_launches.add(call.session, awaited_by(call.command, call.started_at, call.ended_at))
    _reindex_previews(archive, plan)
    apply(archive, batch)
    if reason == "forgotten" and archive.owner == LOCAL:
        archive.forgotten.apply_file()


def scrub(archive: Archive, *, compact: bool = False) -> None:
    """Rid the database's files of erased bytes. It is slow: call it once after erasures, outside any transaction."""
    erasures = archive.tombstones.erasures()
    archive.database.scrub(compact=compact)
    with archive.writing():
        archive.tombstones.set_scrubbed(erasures)


def locations(archive: Archive, plan: Plan) -> list[tuple[bytes, str, int]]:
    """Where each source was read from: a path, a name if that is a database, and the source."""
    sources = {source.id: source for source, _ in plan.sources}
    rows = archive.erasure.cursors(sources)
    documents = {source.id for source in sources.values() if source.itemized} - {source for _, _, source in rows}
    return [
        *((path, "", source) for path, source in archive.files.paths_of(sources).items()),
        *((os.fsencode(sources[source].location), "", source) for source in sorted(documents)),
        *rows,
    ]


def _reindex_previews(archive: Archive, plan: Plan) -> None:
    """Index again each fork's copy of a preview, which was indexed with the whole of the erased file's text."""
    texts = Texts(archive)
    for name in {source.name for source, _ in plan.sources if source.kind == "attachment"}:
        previews = archive.messages.previews_of(name)
        archive.search.remove(message.id for message in previews)
        archive.search.add(texts.for_index(previews))
