"""Delete a user's stream, and all that goes with it."""

from ..archive import Archive
from ..archive.inbox import Upload
from ..importer.maintenance import forget
from .refusal import RefusalError
from .requests import Address


def delete(archive: Archive, address: Address) -> None:
    """An unknown stream is marked too, since its first request may be on its way."""
    inbox = archive.inbox
    uploads: dict[int, Upload] = {}
    waiting = [inbox.find_or_create(*address)]
    plan = forget.Plan({}, [])
    while waiting:
        for upload in waiting:
            uploads.update((u.id, u) for u in ([upload] if upload.agent_id else inbox.family(upload.session_id)))
        try:
            plan = forget.plan(archive, {upload.session for upload in uploads.values() if upload.session})
        except forget.InseparableError:
            raise RefusalError(409, "it is stored inside its parent's transcript; delete that session") from None
        # A descendant may have come as a root of its own.
        waiting = [
            upload for session in plan.sessions for upload in inbox.of_session(session) if upload.id not in uploads
        ]
    if plan.sessions:
        forget.erase(archive, plan)
    # What is left was never judged to be any session's.
    if unjudged := [source for upload in uploads for source in inbox.sources(upload)]:
        archive.erasure.delete([], unjudged)
        archive.tombstones.count_erasure()  # Which asks for a scrub.
    for upload in uploads.values():
        inbox.save(Upload(upload.id, upload.session_id, upload.agent_id, deleted=True))
