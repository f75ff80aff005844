"""Who may see what was uploaded under a root."""

from ..archive import Archive
from ..archive.serving.inbox import Upload
from ..model.session import Visibility


def choose(archive: Archive, root: Upload, level: Visibility, chosen_at: int | None) -> None:
    """Apply a `share` or `unshare` that was made at this time. With None, the time of the last one stands."""
    root.chosen_at = root.chosen_at if chosen_at is None else chosen_at
    set_under(archive, root, level)


def is_latest(root: Upload, level: Visibility, chosen_at: int) -> bool:
    """Whether no later choice stands. Of two at the same moment, the unshare wins."""
    standing = root.chosen_at
    return standing is None or chosen_at > standing or (chosen_at == standing and level == "private")


def set_under(archive: Archive, root: Upload, level: Visibility) -> None:
    """Set the visibility of all that was uploaded under the root."""
    root.visibility = level
    archive.inbox.save(root)
    for upload in archive.inbox.family(root.session_id):
        for session in sessions_of(archive, upload):
            set_for(archive, session, level)


def set_for(archive: Archive, session: int, level: Visibility) -> None:
    """Set a session's visibility. Any stream can name any of the user's sessions, which must not share one."""
    if level == "team":
        shown = session, *archive.sessions.merged_into(session)
        level = "private" if any(map(archive.inbox.is_under_private_root, shown)) else level
    archive.sessions.set_visibility(session, level)


def sessions_of(archive: Archive, upload: Upload) -> set[int]:
    held = {session for source in archive.inbox.sources(upload.id) for session in archive.sources.held_in(source)}
    return held | ({upload.session} if upload.session else set())
