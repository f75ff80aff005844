"""Delete a user's stream with all that goes with it, and refuse whatever would bring it back."""

from collections.abc import Collection

from ..archive import Archive
from ..archive.serving.inbox import Upload
from ..importer.maintenance import forget
from ..model.wire import DELETED, Name
from .refusal import RefusalError
from .requests import Address

_DELETED = "this session was deleted, and is not taken again"


def delete(archive: Archive, address: Address) -> None:
    """Delete the stream. An unknown one is marked too, since its first request may be on its way."""
    _delete(archive, [archive.inbox.find_or_create(*address)], set())


def delete_by_hash(archive: Archive, hashes: Collection[str], *, write_only: bool) -> None:
    """Delete the sessions whose names have these hashes, and refuse any that another machine brings later."""
    wanted = set(hashes)
    sessions = {number for number, *name in archive.inbox.session_names() if Name(*name).hash in wanted}
    if write_only:  # Its user may forget a session that never left, which must not fail for ever.
        if sessions:
            raise RefusalError(403, "a write-only token cannot delete")
        return
    archive.inbox.add_deleted_hashes(wanted)
    _delete(archive, [], sessions)


def refuse_deleted(*uploads: Upload | None) -> None:
    if any(upload and upload.deleted for upload in uploads):
        raise RefusalError(DELETED, _DELETED)


def refuse_erased(archive: Archive, session: int) -> None:
    if archive.tombstones.is_erased(session):
        raise RefusalError(DELETED, _DELETED)


def admitted(archive: Archive, name: Name) -> int:
    """The named session, which is created if it is new. One that was deleted is refused, under any address."""
    if archive.inbox.is_deleted_hash(name.hash):
        raise RefusalError(DELETED, _DELETED)
    session = archive.sessions.find_or_create(name.vendor, name.ref)
    refuse_erased(archive, session)
    return session


def _delete(archive: Archive, waiting: list[Upload], sessions: set[int]) -> None:
    inbox = archive.inbox
    uploads: dict[int, Upload] = {}
    while True:
        for upload in waiting:
            uploads.update((u.id, u) for u in ([upload] if upload.agent_id else inbox.family(upload.session_id)))
        try:
            plan = forget.plan(archive, sessions | {upload.session for upload in uploads.values() if upload.session})
        except forget.InseparableError:
            raise RefusalError(409, "it is stored inside its parent's transcript; delete that session") from None
        # A descendant may have come as a root of its own.
        waiting = [
            upload for session in plan.sessions for upload in inbox.of_session(session) if upload.id not in uploads
        ]
        if not waiting:
            break
    if plan.sessions:
        forget.erase(archive, plan)
    # What is left was never judged to be any session's.
    if unjudged := [source for upload in uploads for source in inbox.sources(upload)]:
        archive.erasure.delete([], unjudged)
        archive.tombstones.count_erasure()  # Which asks for a scrub.
    for upload in uploads.values():
        inbox.save(Upload(upload.id, upload.session_id, upload.agent_id, deleted=True))
