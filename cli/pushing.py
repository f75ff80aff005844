"""`kintail push`."""

from collections.abc import Iterable

import click

from ..archive import Archive
from ..model.delivery import Destination
from ..model.errors import KintailError
from ..model.settings import Settings
from ..views.documents import Document
from ..views.figures import counted
from . import arguments
from .connecting import connected
from .terminal import progress, report

timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=30.0,
    metavar="SECONDS",
    help="Give up uploading after this long without progress (30).",
)


@click.command("push")
@timeout_option
@click.option("--close", is_flag=True, help="Close every stream now, even those that are not over.")
@arguments.json_option
def push_command(timeout: float, close: bool, json: bool) -> None:
    """Deliver what the archive owes the server."""
    archive, settings = arguments.start()
    destination = connected(archive)
    if destination.paused:
        raise KintailError("uploads are paused; run `kintail resume` first")
    delivery = deliver(destination, settings, timeout, close)
    report(delivery, json, delivered_line(delivery))
    if delivery["error"]:
        raise KintailError(delivery["error"])


def deliver(destination: Destination, settings: Settings, timeout: float, close: bool = False) -> Document:
    from ..uploader.pending import survey
    from ..uploader.push import push

    # A cursor lost to a power cut is recovered from the server's mark, so it need not wait for the disk.
    with Archive(durable=False) as archive, progress("Uploading", in_bytes=False) as advance:
        sent = push(archive, destination, settings, timeout, close, lambda sent: advance(sent.lines, None))
        backlog = survey(archive, destination)
    return {
        "url": destination.url,
        "lines": sent.lines,
        "requests": sent.requests,
        "lines_owed": backlog.lines,
        "open": backlog.open,
        "awaiting_root": backlog.unaddressed,
        "out_of_scope": backlog.out_of_scope,
        "vendor_not_taken": backlog.unsupported,
        "error": sent.error,
    }


def deletion_notice(archive: Archive, sessions: Iterable[int]) -> list[str]:
    """For a user who is about to forget these."""
    deliveries, destinations = archive.deliveries, archive.destinations
    to = destinations.connected()
    sent = to and destinations.receipts(to.id) and any(deliveries.get(to.id, session) for session in sessions)
    return [f"The copy on {to.url} will be deleted too."] if to and sent else []


def delete_forgotten(archive: Archive) -> tuple[Document | None, list[str]]:
    """Delete the copies on a connected kintail server. Returns the outcome, as JSON and as lines."""
    deliveries, destinations = archive.deliveries, archive.destinations
    destination = destinations.connected()
    if not (destination and destinations.receipts(destination.id) and deliveries.owed_deletions(destination.id)):
        return None, []
    from ..uploader.kcap.deletions import delete_now

    url = destination.url
    try:
        problem = delete_now(archive, destination)
    except KintailError as error:
        problem = str(error)
    later = f"The copy on {url} is not deleted yet ({problem}). The daemon, or `kintail push`, keeps trying."
    outcome = {"url": url, "deleted": not problem, "error": problem}
    return outcome, [later if problem else f"Deleted the copy on {url}."]


def delivered_line(delivery: Document) -> str:
    remarks = {
        "lines_owed": "Still owed: {:,} lines.",
        "open": "Sessions left open until they are over: {:,}.",
        "awaiting_root": "Waiting for their root or parent: {:,}.",
        "out_of_scope": "Kept home: {:,}.",
        "vendor_not_taken": "Of vendors that this server does not take: {:,}.",
    }
    line = f"Delivered: {counted(delivery['lines'], 'line')} to {delivery['url']}."
    return " ".join([line, *(text.format(delivery[key]) for key, text in remarks.items() if delivery[key])])
