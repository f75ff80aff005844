"""`kintail import` and `kintail watch`."""

import gc
import sys
from collections.abc import Generator
from contextlib import closing, contextmanager
from pathlib import Path

import click

from ...discovery import roots
from ...importer.derive.rebuild import is_settled
from ...importer.importer import Importer
from ...model.errors import KintailError
from ...model.system import locks, memory
from ...vendors import PLUGINS
from ...views.figures import counted
from .. import arguments
from ..freshness import look_at_processes
from ..opening import open_archive
from ..sharing.pushing import deliver, delivered_line, timeout_option
from ..terminal import progress, report
from .troubles import troubles


@click.command("import")
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(path_type=Path))
@timeout_option
@arguments.json_option
def import_command(paths: tuple[Path, ...], timeout: float, json: bool) -> None:
    """Capture everything once, then push if connected.

    A PATH is a copied home folder, or a copy of an agent's own folder.
    """
    memory.share_one_pool()
    archive, settings = open_archive()
    vendors = roots.vendors_in_use(settings, archive.sources.vendors())
    searched = [root for path in paths for root in roots.at(path)] or roots.configured(settings, vendors)
    sessions, subagents = archive.listing.counts()
    with (
        locks.catching_up(),
        _tuned_for_bulk(),
        closing(Importer(archive)) as importer,
        progress("Importing") as advance,
    ):
        locks.set_behind(True)
        importer.sweep(searched, settled=not paths and is_settled(archive, vendors))
        importer.finish(advance)
        locks.set_behind(False)
    if not paths:
        look_at_processes(archive, settings)

    total, all_subagents = archive.listing.counts()
    found = troubles(archive)
    summary = {
        "new_sessions": total - sessions,
        "new_subagents": all_subagents - subagents,
        "new_lines": importer.lines,
        "sessions": total,
        "waiting_files": len(found.waiting),
        "unreadable_files": len(found.unreadable),
        "damaged_lines": found.damaged_lines,
    }
    new = f"{counted(total - sessions, 'session')} ({counted(all_subagents - subagents, 'subagent')})"
    lines = [f"New: {new}, {counted(importer.lines, 'line')}. The archive holds {counted(total, 'session')}."]
    if not total and not found:
        lines.append("No transcripts were found; run an agent, or name a folder. `kintail status` lists the roots.")
    lines += [f"The {name} plugin is set aside: {reason}." for name, reason in PLUGINS.failures.items()]
    if found:
        waiting, unreadable = counted(len(found.waiting), "file"), counted(len(found.unreadable), "file")
        damaged = counted(found.damaged_lines, "line")
        lines.append(f"Waiting: {waiting}. Unreadable: {unreadable}. Damaged: {damaged}. `kintail status` names them.")

    destination, delivery = archive.destinations.connected(), None
    if destination and destination.paused:
        lines.append("Delivered: nothing, as uploads are paused; `kintail resume` lets them go on.")
    elif destination:
        delivery = deliver(destination, settings, timeout)
        lines.append(delivered_line(delivery))
    report(summary | {"delivered": delivery}, json, *lines)
    if delivery and delivery["error"]:
        raise KintailError(delivery["error"])


@contextmanager
def _tuned_for_bulk() -> Generator[None]:
    """Set Python up for a large import. It must end before any upload, whose requests leave cycles."""
    thresholds, interval = gc.get_threshold(), sys.getswitchinterval()
    gc.set_threshold(50_000)  # Parsed records hold no cycles, so looking for some is time lost.
    sys.setswitchinterval(0.0005)  # Or the workers stand idle while the threads that feed them await their turn.
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        sys.setswitchinterval(interval)


@click.command("watch")
@click.option("--json", is_flag=True, help="Log one JSON object a line.")
@click.option("--log-file", type=click.Path(dir_okay=False, path_type=Path), help="Log here, keeping the last 2 MiB.")
@click.option("--service", is_flag=True, help="For a service manager: wait out whatever prevents a start.")
def watch_command(json: bool, log_file: Path | None, service: bool) -> None:
    """Run the daemon in the foreground: capture live, and upload if connected."""
    from ...daemon.main import watch

    watch(json, log_file, service)
