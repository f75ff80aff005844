"""Write a batch, and bring up to date all that follows from it: rows, trees, ownership, totals and the index."""

from collections import deque
from collections.abc import Iterable
from functools import cache

from ...archive import Archive
from ...archive.database import NO_LIMIT
from ...archive.facts.calls import Call, Outcome
from ...archive.viewing.search import LONGEST_INDEXED, index_text
from ...discovery.lineage import tree
from ...discovery.lineage.identity import Identifier
from ...discovery.lineage.inference import Inference
from ...model import clock
from ...model.session import Link, Ref, Session
from ...vendors import PLUGINS
from ..message_text import overflow_text
from .batch import Batch
from .merge import holds_records, merge, merge_launch, merge_observation, merge_record, reverted
from .totals import Totals


def apply(archive: Archive, batch: Batch) -> None:
    archive.chunks.compress_meanwhile()
    last_old = archive.messages.last_id()
    ids = archive.messages.add(batch.messages, last_old)
    _pair_calls(archive, batch, ids)
    for undone in batch.undone:
        archive.messages.set_undone(*undone)
    for earlier, newest in batch.rewound.items():
        archive.messages.undo_dropped(earlier, newest)
    archive.messages.set_injected(batch.injected)
    archive.plugins.add_failures(batch.plugin_failures)
    if batch.touched or batch.links or batch.claims or batch.identities or batch.responses:
        _SessionUpdate(archive, batch).run(last_old)
    archive.chunks.flush()
    _index(archive, batch, dict(zip(ids, batch.search_texts, strict=True)), last_old)


def _pair_calls(archive: Archive, batch: Batch, ids: list[int]) -> None:
    """Write the calls. Most results are in the same batch as their call, and are written with it."""
    latest: dict[tuple[int, str], Call] = {}
    of_earlier_calls: list[Outcome] = []
    waiting = deque(batch.calls)
    for outcome in batch.outcomes:
        while waiting and waiting[0].message < outcome.after:
            call = waiting.popleft()
            latest[call.session, call.call] = call
        result = None if outcome.result is None else ids[outcome.result]
        if call := latest.get((outcome.session, outcome.call)):
            call.finish(result, outcome)
        else:
            of_earlier_calls.append(outcome._replace(after=result or NO_LIMIT, result=result))
    for call in batch.calls:
        call.message = ids[call.message]
    archive.calls.finish(of_earlier_calls)
    archive.calls.add(batch.calls)


class _SessionUpdate:
    """Merges the sessions that the batch touched, and decides again their parents and who owns shared records."""

    def __init__(self, archive: Archive, batch: Batch) -> None:
        self._archive = archive
        self._batch = batch
        self._revision = archive.sessions.next_revision()
        self._has_erased = bool(archive.tombstones.erasures())
        self._session = cache(archive.sessions.get)
        self._reranked: set[int] = {session for session, _ in batch.inherited}
        """Sessions whose older records may now have another owner."""
        self._identifier = Identifier(archive, self._session)
        self._inference = Inference(archive, self._session)
        self._changed: set[int] = set()
        """Sessions that have changed in a way that bears on links to them, or on their rivals for a launch."""

    def run(self, last_old_message: int) -> None:
        totals = Totals(self._archive, self._session, self._batch.responses)
        self._archive.responses.add(self._batch.responses)
        for covered in self._batch.covered:
            self._reranked.update(self._archive.responses.cancel_partial(*covered))
        relinked = self._record_evidence()
        for session, ref in self._batch.aliases:
            self._add_name(session, ref)
        merged = self._merge_all(self._batch.touched)
        relinked |= self._dependents()
        merged |= self._merge_all(self._contenders(relinked) - merged)
        for session in map(self._session, merged):
            if launch := self._inference.decide(session):
                merge_launch(session, launch)
        self._resolve_trees(relinked | merged)
        recounted = self._decide_ownership(last_old_message)
        for session in recounted | totals.keys.keys():
            totals.update(self._session(session), afresh=session in recounted)
            self._save([session])

    def _record_evidence(self) -> set[int]:
        """Returns the children whose links changed."""
        archive, batch = self._archive, self._batch
        if self._has_erased:
            forgotten = archive.tombstones.forgotten_among({link.child for link in batch.links})
            batch.links = [link for link in batch.links if link.child not in forgotten]
        archive.streams.add_origins(batch.origins)
        archive.evidence.add_links(batch.links)
        archive.evidence.add_offers(batch.offers)
        archive.evidence.add_claims(batch.claims)
        archive.launches.add(batch.launches)
        archive.launches.add_starts(batch.starts)
        self._changed.update(child for child, _, _ in batch.starts)
        self._changed.update(side for sides in archive.identities.add(batch.identities) for side in sides)
        batch.touched.update(self._changed)
        children = {link.child for link in batch.links}
        for launch in {launched.launch for launched in batch.launches}:
            batch.touched.update(archive.launches.started_by(launch, ever=True))
        for (session, source), line in batch.inherited.items():
            archive.copies.mark(session, source, line)
            archive.launches.withdraw(session, source, line)
            batch.touched.update(archive.evidence.withdraw(session, source, line))
        matched = [
            Link(child, offer.parent, "call", offer.source, offer.line, offer.call, offer.at, clock.now())
            for child, offer in archive.evidence.matches({half[0] for half in (*batch.offers, *batch.claims)})
        ]
        archive.evidence.add_links(matched)
        return children | {link.child for link in matched}

    def _add_name(self, session: int, ref: Ref) -> None:
        sessions = self._archive.sessions
        vendor = sessions.get(session).vendor
        other = sessions.find(vendor, ref)
        if other is None:
            sessions.add_name(session, vendor, ref)
        elif not holds_records(sessions.fields_by_source(other)):
            sessions.absorb(session, other)
            self._batch.touched.update((session, other, *self._archive.evidence.children_of(session)))
            self._changed.add(session)

    def _merge_all(self, touched: set[int]) -> set[int]:
        """Returns all the sessions that it merged, which are those and all their other names."""
        sessions = list(map(self._session, sorted(self._identifier.related(touched))))
        before = {session.id: _identity(session) for session in sessions}
        for session in sessions:
            self._merge_one(session)
        for session in sorted(sessions, key=tree.seniority, reverse=True):
            shown = self._identifier.shown_as(session)
            session.merged_into = None if shown is session else shown.id
            session.listed = shown is session and session.declared is not None
            if session.merged_into:
                merge_record(shown, session)
        changed = [session for session in sessions if _identity(session) != before[session.id]]
        self._changed.update(session.id for session in changed)
        self._save(session.id for session in changed)
        for name in {session.name for session in changed}:
            self._label(name)
        return set(before)

    def _dependents(self) -> set[int]:
        """The children whose parent may be another, now that these sessions have changed."""
        evidence = self._archive.evidence
        return {child for parent in self._identifier.related(self._changed) for child in evidence.children_of(parent)}

    def _contenders(self, relinked: set[int]) -> set[int]:
        """The sessions for which inference may now come out otherwise."""
        rivals = self._inference.rivals(self._changed)
        return rivals | {child for child in relinked if self._archive.launches.fitting(child)}

    def _merge_one(self, session: Session) -> None:
        was_listed, rank = session.listed, (session.began, session.foreign_start)
        sessions = self._archive.sessions
        sources = sessions.fields_by_source(session.id)
        merge(session, sources)
        if session.state == "running":
            merge_observation(session, self._archive.observations.get(session.id), self._has_question_open(session))
        for name, start in reverted(sources):
            self._archive.messages.undo_from(session.id, name, start)
        in_doubt = not session.cwd or any(source.traits.cwd_is_guess for source in sources)
        if in_doubt and session.folder_key and (folder := sessions.folder_named(session.folder_key)):
            session.cwd = folder
            self._batch.record_folders(session.id, {folder})
        if session.top_level:  # A stream can be addressed to it, even absent.
            sessions.find_or_create(session.vendor, Ref(session.top_level))
        last = self._archive.streams.last_segment(session.id)
        session.last_number = last.last_number if last else -1
        if was_listed and rank != (session.began, session.foreign_start):
            self._reranked.add(session.id)

    def _has_question_open(self, session: Session) -> bool:
        tools = PLUGINS[session.vendor].question_tools if session.vendor in PLUGINS else ()
        return any(call.tool in tools for call in self._archive.calls.underway(session.id))

    def _label(self, name: str) -> None:
        """Of the agents that share a name, the one that began first is shown by it alone."""
        namesakes = [self._session(session.id) for session in self._archive.sessions.namesakes(name)]
        shown = {s.id: self._session(s.merged_into or s.id) for s in namesakes if s.listed or s.merged_into}
        first = min(shown.values(), key=lambda s: (not s.listed, s.began or 0, s.vendor, s.scope, s.name), default=None)
        # Or a `forget` that is run again would erase the next bearer.
        if self._has_erased and any(
            s.label == self._archive.database.key(name) and self._is_forgotten(s) for s in namesakes
        ):
            first = None
        for session in map(self._session, shown):
            qualified = f"{name}@{session.top_level or session.scope or session.vendor}"
            label = name if shown[session.id] is first else qualified
            if label != session.label:
                session.label = label
                self._save([session.id])

    def _is_forgotten(self, session: Session) -> bool:
        tombstone = self._archive.tombstones.get(session.id)
        return bool(tombstone and tombstone.reason == "forgotten" and tombstone.declared and not session.listed)

    def _resolve_trees(self, sessions: set[int]) -> None:
        sessions = sessions | {shown for session in sessions if (shown := self._session(session).merged_into)}
        moved = [session for session in sessions if self._attach(self._session(session))]
        self._save(moved)
        affected = set(moved)
        while moved:
            below = set(self._archive.sessions.linked_children(moved.pop())) - affected
            affected |= below
            moved.extend(below)
        for session in map(self._session, affected - sessions):
            if session.looped:  # The loop may be gone, and its provenance is then its link's again.
                self._attach(session)
        affected |= sessions
        depths = {session: self._session(session).depth for session in affected}
        tree.place(affected, self._session, self._identifier.is_set_by_user)
        self._reranked.update(session for session, depth in depths.items() if self._session(session).depth != depth)
        self._save(affected)

    def _attach(self, session: Session) -> bool:
        """Returns whether its parent changed."""
        before = session.linked_parent
        tree.attach(session, self._identifier.links(session))
        return session.linked_parent != before

    def _decide_ownership(self, last_old_message: int) -> set[int]:
        """Returns the sessions whose totals may have changed."""
        copies = self._archive.copies
        responses = {(row[1], row[0]) for row in self._batch.responses}
        origins = copies.mark_erased(last_old_message, responses) if self._has_erased else set[tuple[int, int]]()
        shared = copies.shared_among_new(last_old_message, responses)
        for session in self._reranked:
            shared |= copies.shared(session)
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


def _identity(session: Session) -> tuple[object, ...]:
    return session.listed, session.merged_into, session.began, session.forked_from


def _index(archive: Archive, batch: Batch, texts: dict[int, bytes], last_old: int) -> None:
    for vendor, name in batch.overflow_files:
        previews = archive.messages.previews_of(name)
        if previews and (whole := overflow_text(archive, vendor, name, LONGEST_INDEXED)):
            texts.update((message.id, index_text(message.kind, whole)) for message in previews)
    archive.search.remove(message for message in texts if message <= last_old)
    archive.search.add(sorted(texts.items()))
