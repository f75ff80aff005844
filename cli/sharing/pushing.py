"""`kintail push`."""

import click

from ...archive import Archive
from ...discovery import roots
from ...model.delivery import Destination
from ...model.errors import KintailError
from ...model.settings import Settings
from ...model.system import locks
from ...views.documents import Document
from ...views.figures import counted
from .. import arguments
from ..freshness import uncaptured_files
from ..opening import open_archive
from ..terminal import note, progress, report
from .connecting import connected

timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=30.0,
    metavar="SECONDS",
    help="Give up uploading after this long without progress (30).",
)


@click.command("push")
@timeout_option
@click.option("--close", is_flag=True, help="Mark every session as ended on the server, even if it may go on.")
@arguments.json_option
def push_command(timeout: float, close: bool, json: bool) -> None:
    """Deliver what the archive owes the server."""
    archive, settings = open_archive()
    destination = connected(archive)
    if destination.paused:
        raise KintailError("uploads are paused; run `kintail resume` first")
    delivery = deliver(destination, settings, timeout, close)
    report(delivery, json, delivered_line(delivery))
    if delivery["error"]:
        raise KintailError(delivery["error"])
    if not (delivery["lines"] or locks.is_held(locks.DAEMON)):
        _note_uncaptured(archive, settings)


def _note_uncaptured(archive: Archive, settings: Settings) -> None:
    """Explain a push that sent nothing because the new lines have not been captured."""
    configured = roots.configured(settings, roots.vendors_in_use(settings, archive.sources.vendors()))
    if due := uncaptured_files(archive, configured):
        note(f"this leaves out {counted(len(due), 'file')} not archived yet; `kintail import` captures and then pushes")


def deliver(destination: Destination, settings: Settings, timeout: float, close: bool = False) -> Document:
    from ...uploader.pending import owed_to
    from ...uploader.push import push

    # A cursor lost to a power cut is recovered from the server's mark, so it need not wait for the disk.
    with Archive(durable=False) as archive, progress("Uploading", in_bytes=False) as advance:
        sent = push(archive, destination, settings, timeout, close, lambda sent: advance(sent.lines, None))
        with archive.reading():
            pending = owed_to(archive, destination)
    return {
        "url": destination.url,
        "lines": sent.lines,
        "requests": sent.requests,
        "lines_owed": pending.lines,
        "deletions_owed": pending.deletions,
        "unshares_owed": pending.unshares,
        "open": pending.open,
        "awaiting_root": pending.unaddressed,
        "out_of_scope": pending.out_of_scope,
        "vendor_not_taken": pending.unsupported,
        "error": sent.error,
    }


def delivered_line(delivery: Document) -> str:
    remarks = {
        "lines_owed": "Lines still owed: {:,}.",
        "deletions_owed": "Forgotten sessions still to delete there: {:,}.",
        "unshares_owed": "Sessions still to make private there: {:,}.",
        "open": "Not yet marked as ended, since they may go on: {:,}.",
        "awaiting_root": "Waiting for their root or parent: {:,}.",
        "out_of_scope": "Kept home: {:,}.",
        "vendor_not_taken": "Of vendors that this server does not take: {:,}.",
    }
    line = f"Delivered: {counted(delivery['lines'], 'line')} to {delivery['url']}."
    return " ".join([line, *(text.format(delivery[key]) for key, text in remarks.items() if delivery[key])])
