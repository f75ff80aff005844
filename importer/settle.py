"""Write a batch, and bring up to date all that follows from it: rows, trees, ownership, totals and the index."""

from collections.abc import Iterable
from functools import cache

from ..archive import Archive
from ..archive.search import LONGEST_INDEXED, searchable
from ..discovery import lineage
from ..model import clock
from ..model.session import Link, Ref, Session
from .batch import Batch
from .fold import fold, holds_records
from .texts import spilled_text


def settle(archive: Archive, batch: Batch) -> None:
    last_old = archive.messages.last_id()
    ids = archive.messages.add(batch.messages)
    archive.messages.add_responses(batch.responses)
    if batch.touched or batch.links or batch.claims:
        _Settlement(archive, batch).run(last_old)
    _index(archive, batch, dict(zip(ids, batch.texts, strict=True)), last_old)


class _Settlement:
    def __init__(self, archive: Archive, batch: Batch) -> None:
        self._archive = archive
        self._batch = batch
        self._revision = archive.sessions.next_revision()
        self._session = cache(archive.sessions.get)
        self._reranked: set[int] = {session for session, _ in batch.inherited}
        """Sessions whose older records may now have another owner."""

    def run(self, last_old_message: int) -> None:
        relinked = self._record_evidence()
        for session, ref in self._batch.aliases:
            self._add_name(session, ref)
        for session in self._batch.touched:
            self._refold(self._session(session))
        self._resolve_trees(relinked | self._batch.touched)
        recounted = self._decide_ownership(last_old_message) | {row[0] for row in self._batch.responses}
        for session in map(self._session, recounted):
            session.input_tokens, session.output_tokens = self._archive.messages.tokens(session.id)
        self._save(recounted)

    def _record_evidence(self) -> set[int]:
        """Returns the children whose links changed."""
        archive, batch = self._archive, self._batch
        archive.streams.add_origins(batch.origins)
        archive.evidence.add_links(batch.links)
        archive.evidence.add_offers(batch.offers)
        archive.evidence.add_claims(batch.claims)
        children = {link.child for link in batch.links}
        for (session, source), line in batch.inherited.items():
            archive.copies.mark(session, source, line)
            children.update(archive.evidence.withdraw(session, source, line))
        matched = [
            Link(child, offer.parent, "call", offer.source, offer.line, offer.call, offer.at, clock.now())
            for token in {half[0] for half in (*batch.offers, *batch.claims)}
            for child, offer in archive.evidence.matches(token)
        ]
        archive.evidence.add_links(matched)
        return children | {link.child for link in matched}

    def _add_name(self, session: int, ref: Ref) -> None:
        sessions = self._archive.sessions
        vendor = sessions.get(session).vendor
        other = sessions.find(vendor, ref)
        if other is None:
            sessions.add_name(session, vendor, ref)
        elif not holds_records(sessions.accounts(other)):
            sessions.absorb(session, other)
            self._batch.touched.update((session, other, *self._archive.evidence.children_of(session)))

    def _refold(self, session: Session) -> None:
        was_listed, rank = session.listed, (session.began, session.foreign_start)
        sessions = self._archive.sessions
        fold(session, sessions.accounts(session.id))
        if session.top_level:  # A stream can be addressed to it, even absent.
            sessions.find_or_create(session.vendor, Ref(session.top_level))
        last = self._archive.streams.last_segment(session.id)
        session.last_number = last.last_number if last else -1
        if was_listed and rank != (session.began, session.foreign_start):
            self._reranked.add(session.id)
        if session.listed and not was_listed:
            self._label(session.name)

    def _label(self, name: str) -> None:
        """Of the sessions that share a name, the one that began first is shown by it alone."""
        namesakes = [self._session(session.id) for session in self._archive.sessions.namesakes(name)]
        listed = sorted((s for s in namesakes if s.listed), key=lambda s: (s.began or 0, s.vendor, s.scope))
        for index, session in enumerate(listed):
            label = f"{name}@{session.top_level or session.scope or session.vendor}" if index else name
            if label != session.label:
                session.label = label
                self._save([session.id])

    def _resolve_trees(self, sessions: set[int]) -> None:
        moved: list[int] = []
        for session in map(self._session, sessions):
            before = session.linked_parent
            lineage.attach(session, lineage.ranked(self._archive.evidence.links_of(session.id), self._session))
            if session.linked_parent != before:
                moved.append(session.id)
        self._save(moved)
        affected = set(moved)
        while moved:
            below = set(self._archive.sessions.linked_children(moved.pop())) - affected
            affected |= below
            moved.extend(below)
        affected |= sessions
        depths = {session: self._session(session).depth for session in affected}
        lineage.place(affected, self._session)
        self._reranked.update(session for session, depth in depths.items() if self._session(session).depth != depth)
        self._save(affected)

    def _decide_ownership(self, last_old_message: int) -> set[int]:
        """Returns the sessions whose totals may have changed."""
        copies = self._archive.copies
        shared = copies.shared_among_new(last_old_message, {(row[1], row[0]) for row in self._batch.responses})
        for session in self._reranked:
            shared |= copies.shared(session)
        origins: set[tuple[int, int]] = set()
        holders = set(self._reranked)
        for table, key in shared:
            unmarked = copies.decide(table, key)
            holders.update(unmarked)
            origins.update((copy, unmarked[0]) for copy in unmarked[1:])
        self._archive.streams.add_origins(origins)
        return holders

    def _save(self, sessions: Iterable[int]) -> None:
        for session in sessions:
            self._archive.sessions.save(self._session(session), self._revision)


def _index(archive: Archive, batch: Batch, texts: dict[int, str], last_old: int) -> None:
    for vendor, name in batch.spills:
        previews = archive.messages.spilled_to(name)
        if previews and (whole := spilled_text(archive, vendor, name, LONGEST_INDEXED)):
            texts.update((message.id, searchable(message.kind, whole)) for message in previews)
    archive.search.remove(message for message in texts if message <= last_old)
    archive.search.add(sorted(texts.items()))
