"""Remove idle families, in transactions small enough for the space that is left on the disk."""

from collections.abc import Callable, Collection, Sequence

from ...archive import Archive
from ...model.errors import DiskFullError
from .forget import Plan, erase, plan


def prune(archive: Archive, roots: Sequence[int], still_expired: Callable[[], Collection[int]]) -> Plan:
    """Remove these families, except those that have been resumed meanwhile. Returns what went."""
    database, removed = archive.database, Plan({}, [])
    # The transactions double in size until one does not fit. A family that does not fit alone goes unzeroed.
    count, most, zeroing = 1 if database.is_short_of_room() else len(roots), len(roots), True
    while roots:
        try:
            with archive.writing(), database.deleting_in_little_room(zeroing=zeroing):
                part = plan(archive, set(roots[:count]).intersection(still_expired()), inferred=True)
                erase(archive, part, "pruned")
        except DiskFullError:
            if count > 1:
                count = most = count // 2
            elif zeroing:
                zeroing = False
            else:
                raise
        else:
            removed.sessions.update(part.sessions)
            removed.sources.extend(part.sources)
            roots, count, zeroing = roots[count:], min(2 * count, most), True
        finally:
            database.give_back_room()
    return removed
