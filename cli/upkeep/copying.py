"""`kintail restore` and `kintail backup`."""

import os
from dataclasses import asdict

import click

from ...discovery import roots
from ...importer.maintenance.restore import restore
from ...model import places
from ...model.errors import KintailError
from ...model.system.saving import creating
from ...views.figures import counted, size
from .. import arguments
from ..ids import find_session
from ..opening import open_archive, open_for_reading
from ..terminal import report


@click.command("restore")
@click.argument("given", metavar="ID", type=arguments.SESSION_ID)
@click.option("--to", metavar="DIR", help="Write under this folder, in place of the agent's own.")
@arguments.json_option
def restore_command(given: str, to: str | None, json: bool) -> None:
    """Write a session's family back to disk, so that its agent can resume it. No file is overwritten."""
    archive, settings = open_for_reading()
    session = find_session(archive, given)
    with archive.acting_for(session.owner), archive.reading():
        result = restore(archive, session, None if to is None else arguments.absolute(to), roots.configured(settings))
    report(
        asdict(result),
        json,
        *(f"Wrote {path}" for path in result.written),
        *(f"Already there, and left alone: {path}" for path in result.existing),
        *result.problems[1:],
        f"Restored {counted(len(result.written), 'file')}.",
    )
    if result.problems:
        raise KintailError(result.problems[0])


@click.command("backup")
@click.argument("file")
@arguments.json_option
def backup_command(file: str, json: bool) -> None:
    """Copy the archive to a new file, even while the daemon writes."""
    archive, _ = open_archive(only_reads=True)
    path = arguments.absolute(file)
    shown, live = places.printable(path), os.path.realpath(places.archive_file())
    if os.path.realpath(path) in (live + suffix for suffix in ("", "-wal", "-shm", "-journal")):
        raise KintailError(f"{shown} is the archive itself, or a part of it; name another file")
    try:
        with creating(path) as draft:
            archive.database.copy_to(draft)
    except FileExistsError:
        raise KintailError(f"{shown} exists, and is never overwritten; name a new file") from None
    except OSError as error:
        raise KintailError(f"{shown} cannot be written ({error.strerror}); name another file") from None
    written = os.path.getsize(path)
    report({"path": shown, "bytes": written}, json, f"Wrote {shown} ({size(written)}).")
