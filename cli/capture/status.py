"""`kintail status`."""

import os
from collections import Counter

import click

from ...archive import Archive
from ...archive.engines.sqlite import lack_of_room
from ...daemon import health
from ...discovery import roots
from ...importer.maintenance.last_check import known_damage
from ...model import clock, places
from ...model.delivery import Destination
from ...model.settings import Settings
from ...model.system import locks
from ...vendors import PLUGINS
from ...views.documents import Document
from .. import arguments
from ..opening import open_archive
from ..sharing.connecting import scope_document
from ..sharing.users import users_document
from ..terminal import as_json, report
from .drift import find_drift
from .status_text import explain
from .troubles import noting_damage, troubles, uncaptured
from .verdict import judge

_NAMED = 10  # Files of each kind, unless --all is given.
_COUNTS = ("archive_bytes", "sessions", "subagents", "sources", "source_bytes", "damaged_lines")
_LISTS = (
    "unknown_records",
    "unclaimed_files",
    "roots",
    "failed_plugins",
    "uncaptured",
    "waiting",
    "unreadable",
    "damaged",
    "loops",
    "users",
)


@click.command("status")
@click.option("--all", "name_all", is_flag=True, help="Name every waiting or damaged file.")
@click.option("--check", is_flag=True, help="Exit with 1 if something needs attention.")
@arguments.json_option
def status_command(name_all: bool, check: bool, json: bool) -> None:
    """Say whether everything is captured and delivered, and if not, what to do."""
    status: Document = {
        "daemon_running": False,
        "archive": places.printable(places.archive_file()),
        "settings": places.printable(places.settings_file()),
        **dict.fromkeys((*_COUNTS, "last_activity_at", "upload")),
        "left_out": {},
        **{key: [] for key in _LISTS},
    }
    faults: list[str] = []
    with noting_damage(faults.append):
        status["daemon_running"] = locks.is_held(locks.DAEMON)
        archive, settings = open_archive(only_reads=True)
        faults += known_damage(archive)
        contents = _contents(archive, settings)
        as_json(contents)  # Damage may have turned a text into bytes.
        status |= contents
    if full := lack_of_room(places.archive_file()):
        faults.append(places.printable(full))
    status["daemon"] = _daemon(status["daemon_running"])
    status = judge(status, faults) | status
    report(status, json, *explain(status, None if name_all else _NAMED))
    if check and status["attention"]:
        raise SystemExit(1)


def _daemon(running: bool) -> Document:
    told = health.read()
    errors = {topic: _error(error) for topic, error in told.errors.items() if running != (topic == "exit")}
    return {
        "pid": told.pid if running else None,
        "started_at": clock.rfc3339(told.started_at) if running else None,
        "stuck": running and told.stuck,
        "catching_up": running and told.catching_up,
        "polling": told.polling if running else None,
        "errors": errors,
        "last_error": told.last_error and _error(told.last_error),
    }


def _error(error: health.Error) -> Document:
    return {"message": error["message"], "at": clock.rfc3339(error["at"])}


def _contents(archive: Archive, settings: Settings) -> Document:
    configured = roots.configured(settings)
    behind = uncaptured(archive, configured)
    behind_by_root = Counter((entry["vendor"], entry["root"]) for entry in behind)
    with archive.reading():
        found, destination = troubles(archive), archive.destinations.connected()
        (sessions, subagents), (sources, source_bytes) = archive.listing.counts(), archive.sources.totals()
        transcripts = archive.sources.transcripts_by_root()
        status: Document = {
            "archive": places.printable(archive.database.path),
            "archive_bytes": archive.database.size(),
            "last_activity_at": clock.rfc3339(archive.sources.last_written_at()),
            "sessions": sessions,
            "subagents": subagents,
            "sources": sources,
            "source_bytes": source_bytes,
            "roots": [
                {
                    "vendor": root.plugin.name,
                    "path": places.printable(root.path),
                    "exists": os.path.isdir(root.path),
                    "transcripts": transcripts.get(places.printable(root.path), 0),
                    "uncaptured": behind_by_root[root.plugin.name, places.printable(root.path)],
                }
                for root in configured
            ],
            "failed_plugins": _failed_plugins(archive),
            "uncaptured": behind,
            **find_drift(archive, configured, settings),
            "left_out": archive.skips.counts(),
            "waiting": found.waiting,
            "unreadable": found.unreadable,
            "damaged": found.damaged,
            "damaged_lines": found.damaged_lines,
            "loops": [session.label for session in archive.listing.looped()],
            "users": users_document(archive),
        }
    return status | {"upload": _upload(archive, destination) if destination else None}


def _failed_plugins(archive: Archive) -> list[Document]:
    failed = {vendor: why for vendor, why in archive.plugins.failures().items() if vendor in PLUGINS} | PLUGINS.failures
    absent = {vendor: "it is not installed" for vendor in archive.sources.vendors() if vendor not in PLUGINS}
    return [
        {"vendor": vendor, "reason": reason, "attention": vendor in failed}
        for vendor, reason in sorted((absent | failed).items())
    ]


def _upload(archive: Archive, destination: Destination) -> Document:
    from ...uploader.pending import owed_to

    with archive.reading():
        pending, summary = owed_to(archive, destination), archive.deliveries.summary(destination.id)
    error, error_at = archive.destinations.error(destination.id)
    return {
        "url": destination.url,
        **scope_document(destination.scope),
        "visibility": destination.visibility,
        "paused": destination.paused,
        "streams_sent": summary.streams,
        "acknowledged_at": clock.rfc3339(summary.acknowledged_at),
        "streams_owed": pending.streams,
        "lines_owed": pending.lines,
        "owed_since": clock.rfc3339(pending.oldest),
        "deletions_owed": pending.deletions,
        "unshares_owed": pending.unshares,
        "open": pending.open,
        "awaiting_root": pending.unaddressed,
        "out_of_scope": pending.out_of_scope,
        "folder_unreadable": pending.unreadable,
        "vendors_not_allowed": dict(sorted(pending.not_allowed.items())),
        "vendor_not_taken": pending.unsupported,
        "cut_lines": summary.cut,
        "placeholder_lines": summary.placeholders,
        "error": error,
        "error_at": clock.rfc3339(error_at),
    }
