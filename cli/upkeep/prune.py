"""`kintail prune`."""

import click

from ...archive import Archive
from ...importer.maintenance import forget as erasing
from ...importer.maintenance.prune import prune
from ...model.errors import DiskFullError, KintailError
from ...uploader.retention import expired
from ...views.figures import size
from .. import arguments
from ..asking import capped, confirm
from ..opening import open_archive
from ..terminal import report
from .removal import plan_document, plan_lines, scrub

_NO_ROOM = (
    "There is too little room to rewrite the archive's file, so it may not have shrunk as far as it can. "
    "New sessions use any free space within it. To finish, free some more and prune again."
)


@click.command("prune")
@click.option(
    "--older-than", "before", type=arguments.Moment(), required=True, metavar="AGE", help="Such as 90d, or a date."
)
@click.option("--dry-run", is_flag=True, help="List what would go, and remove nothing.")
@arguments.yes_option
@arguments.json_option
def prune_command(before: int, dry_run: bool, yes: bool, json: bool) -> None:
    """Remove the families that have long been idle, and give their disk space back."""
    archive, _ = open_archive()
    with archive.reading():
        roots, kept = expired(archive, before)
        plan = erasing.plan(archive, roots, inferred=True)
    occupied = archive.database.size()
    if roots and not dry_run:
        if not yes:
            confirm(plan_lines(plan, "Would remove"), "Remove them from the archive?")
        plan = prune(archive, roots, lambda: expired(archive, before)[0])
    lacks_room = not dry_run and archive.tombstones.awaits_scrub() and not _compact(archive)
    freed = max(occupied - archive.database.size(), 0)
    lines = plan_lines(plan, "Would remove" if dry_run else "Removed")
    lines += capped(f"Kept {label}: {reason}." for label, reason in kept.items())
    lines += [f"The archive is {size(freed)} smaller."] * bool(freed)
    lines += [_NO_ROOM] * lacks_room
    report(plan_document(plan) | {"dry_run": dry_run, "kept": kept, "freed_bytes": freed}, json, *lines)


def _compact(archive: Archive) -> bool:
    """Give the free space back to the disk. Returns False if that would take more room than there is."""
    try:
        scrub(archive, compact=True)
    except KintailError as error:
        if not isinstance(error.__cause__, DiskFullError):
            raise
        return False
    return True
