"""`kintail forget`."""

import os
from collections.abc import Iterable

import click

from ...archive import Archive
from ...importer.maintenance import forget as erasing
from ...importer.maintenance.forget import Plan
from ...importer.maintenance.mentions import files_mentioning
from ...importer.maintenance.related import with_descendants
from ...model import places
from ...model.errors import KintailError
from ...views.documents import Document
from ...views.figures import counted
from .. import arguments
from ..asking import capped, confirm
from ..ids import find_session
from ..opening import open_archive
from ..terminal import report
from .removal import plan_document, plan_lines, scrub

_HOLDERS = {
    "vendor_files": "the agent's own file",
    "forks": "a fork or an origin, in the history they share",
    "parents": "its parent, in the task it gave and the answer it got",
    "shared_files": "the archive's copy of a file that many sessions share, in its title, task, answer or events",
    "inferred_descendants": "an inferred descendant, in its task (--inferred takes it too)",
    "servers": "a server",
    "database": "the database server's pages and log, until they are reused",
}


@click.command("forget")
@click.argument("ids", nargs=-1, required=True, metavar="ID...", type=arguments.SESSION_ID)
@click.option("--inferred", is_flag=True, help="Also erase the descendants whose parent is only inferred.")
@arguments.yes_option
@arguments.json_option
def forget_command(ids: tuple[str, ...], inferred: bool, yes: bool, json: bool) -> None:
    """Erase sessions and their descendants from the archive, and never capture them again."""
    archive, _ = open_archive()
    # A pruned session can be forgotten, and a `forget` that was cut short can be finished.
    chosen = [find_session(archive, given, or_erased=True) for given in ids]
    owner, numbers = chosen[0].owner, [session.id for session in chosen]
    with archive.acting_for(owner):
        if not yes:
            with archive.reading():
                plan, pruned = _plan(archive, numbers, inferred)
                preview = [*_erased_lines(plan, pruned, "Would erase"), *_holder_lines(_holders(archive, plan))]
                preview += [] if owner else _server_notice(archive)
            confirm(preview, "Erase them for good?")
        with archive.writing():
            plan, pruned = _plan(archive, numbers, inferred)
            holders = _holders(archive, plan)
            erasing.erase(archive, plan)
        server, said = (None, []) if owner else _delete_on_server(archive, holders["servers"])
        scrub(archive, compact=False)
    if server and server["deleted"]:
        holders["servers"] = [url for url in holders["servers"] if url != server["url"]]
    document = plan_document(plan)
    document |= {"sessions": document["sessions"] + pruned, "still_held_by": holders, "server": server}
    report(document, json, *_erased_lines(plan, pruned, "Erased"), *said, *_holder_lines(holders))


def _plan(archive: Archive, chosen: list[int], inferred: bool) -> tuple[Plan, list[str]]:
    """The plan, and the ids of the pruned sessions in it."""
    plan, pruned = erasing.plan(archive, chosen, inferred=inferred), list[str]()
    for session in plan.sessions.values():
        tombstone = archive.tombstones.get(session.id)
        if tombstone is None or tombstone.reason != "pruned":
            continue
        # Nothing tells any more who is below it, whose alias it is, or in whose file it lies.
        if session.id in chosen and tombstone.family not in plan.sessions:
            root = archive.sessions.get(tombstone.family).label
            raise KintailError(
                f"{session.label} was pruned with its family, and cannot be erased alone; "
                f"`kintail forget {root}` erases the family"
            )
        if tombstone.declared:
            pruned.append(session.label)
    return plan, pruned


def _server_notice(archive: Archive) -> list[str]:
    destination = archive.destinations.connected()
    if destination is None or not archive.deliveries.takes_deletions(destination.id):
        return []
    return [f"Any copy on {destination.url} will be deleted too, whichever of your machines sent it."]


def _delete_on_server(archive: Archive, sent_to: list[str]) -> tuple[Document | None, list[str]]:
    """Delete the copies on the connected server. Returns the outcome, as JSON and as lines."""
    from ...uploader.kcap.deletions import Outcome, delete_now

    if (destination := archive.destinations.connected()) is None:
        return None, []
    url, was_sent = destination.url, destination.url in sent_to
    if not archive.deliveries.takes_deletions(destination.id):
        return None, [] if was_sent else [f"If another archive sent it to {url}, that server keeps its copy."]
    if not archive.deliveries.owed_deletions(destination.id):
        return None, []
    try:
        problem, will_retry = delete_now(archive, destination)
    except KintailError as error:
        problem, will_retry = Outcome(str(error))
    copy = f"{'the' if was_sent else 'any'} copy on {url}"
    if problem is None:
        line = f"Deleted {copy}."
    elif will_retry:
        line = f"Could not yet delete {copy} ({problem}). The daemon, or `kintail push`, keeps trying."
    else:
        line = f"Cannot delete {copy}: {problem}. Delete it on the server."
    return {"url": url, "deleted": problem is None, "error": problem}, [line]


def _holders(archive: Archive, plan: Plan) -> dict[str, list[str]]:
    erasure, going = archive.erasure, plan.sessions
    own = {source.id for source, _ in plan.sources}
    others = [archive.sources.get(source) for source, _ in erasure.describing(going) if source not in own]
    shared = [source for source in (*others, *files_mentioning(archive, going)) if source.session is None]
    paths = {path for path, _, _ in erasing.locations(archive, plan)} | set(archive.skips.paths(going))

    def labels(sessions: Iterable[int | None]) -> list[str]:
        staying = (archive.sessions.get(session) for session in set(sessions) - going.keys() if session)
        return sorted(session.label for session in staying if session.listed)

    return {
        "vendor_files": sorted(places.printable(path) for path in paths if not archive.owner and os.path.exists(path)),
        "forks": labels(erasure.forks(going)),
        "parents": labels([*(s.parent for s in going.values()), *(source.session for source in others)]),
        "shared_files": sorted({source.location for source in shared if source.id not in own}),
        "inferred_descendants": labels(with_descendants(archive, going, inferred=True)),
        "servers": erasure.servers(going),
        "database": [] if archive.database.path == str(places.archive_file()) else [archive.database.path],
    }


def _holder_lines(holders: dict[str, list[str]]) -> list[str]:
    lines = [line for key, what in _HOLDERS.items() for line in capped(f"  {what}: {at}" for at in holders[key])]
    return ["Its text is still held by any backup or export that you made" + (", and by:" if lines else "."), *lines]


def _erased_lines(plan: Plan, pruned: list[str], verb: str) -> list[str]:
    lines = plan_lines(plan, verb) if plan.sources or plan_document(plan)["sessions"] else []
    if pruned:
        lines += [f"{verb} {counted(len(pruned), 'pruned session')} for good.", *capped(f"  {at}" for at in pruned)]
    return lines or ["Nothing of it is left in the archive."]
