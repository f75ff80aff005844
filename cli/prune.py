"""`kintail prune`."""

import click

from ..importer.maintenance import forget as erasing
from ..uploader.retention import expired
from ..views.figures import size
from . import arguments
from .removal import capped, confirm, plan_document, plan_lines, scrub
from .terminal import report


@click.command("prune")
@click.option(
    "--older-than", "before", type=arguments.Moment(), required=True, metavar="AGE", help="Such as 90d, or a date."
)
@click.option("--dry-run", is_flag=True, help="List what would go, and remove nothing.")
@arguments.yes_option
@arguments.json_option
def prune_command(before: int, dry_run: bool, yes: bool, json: bool) -> None:
    """Remove the families that have long been idle, and give their disk space back."""
    archive, _ = arguments.start()
    with archive.reading():
        roots, kept = expired(archive, before)
        plan = erasing.plan(archive, roots, inferred=True)
    occupied = archive.database.size()
    if roots and not dry_run:
        if not yes:
            confirm(plan_lines(plan, "Would remove"), "Remove them from the archive?")
        with archive.writing():  # Some may have been resumed while the user made up their mind.
            still, kept = expired(archive, before)
            plan = erasing.plan(archive, set(roots) & set(still), inferred=True)
            erasing.erase(archive, plan, "pruned")
    if not dry_run and archive.tombstones.awaits_scrub():
        scrub(archive, compact=True)
    freed = max(occupied - archive.database.size(), 0)
    lines = plan_lines(plan, "Would remove" if dry_run else "Removed")
    lines += capped(f"Kept {label}: {reason}." for label, reason in kept.items())
    lines += [f"The archive is {size(freed)} smaller."] * bool(freed)
    report(plan_document(plan) | {"dry_run": dry_run, "kept": kept, "freed_bytes": freed}, json, *lines)
