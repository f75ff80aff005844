"""`kintail status`."""

import os
from collections.abc import Iterator

import click

from ..archive import Archive
from ..discovery import roots
from ..model import clock, locks, places
from ..model.delivery import Destination
from ..model.settings import Settings
from ..vendors import PLUGINS
from . import arguments
from .connecting import scope_document
from .documents import Document
from .figures import counted, size
from .terminal import report
from .troubles import troubles

_NAMED = 10  # Files of each kind, unless --all is given.


@click.command("status")
@click.option("--all", "name_all", is_flag=True, help="Name every waiting or damaged file.")
@click.option("--check", is_flag=True, help="Exit with 1 if something needs attention.")
@arguments.json_option
def status_command(name_all: bool, check: bool, json: bool) -> None:
    """Say what is captured, waiting, damaged or owed."""
    archive, settings = arguments.start()
    status = _status(archive, settings)
    report(status, json, *_explain(status, None if name_all else _NAMED))
    if check and status["attention"]:
        raise SystemExit(1)


def _status(archive: Archive, settings: Settings) -> Document:
    with archive.reading():
        found, destination = troubles(archive), archive.deliveries.destination()
        (sessions, subagents), (sources, source_bytes) = archive.listing.counts(), archive.sources.totals()
        transcripts = archive.sources.transcripts_by_root()
        status: Document = {
            "daemon_running": locks.is_held(locks.DAEMON),
            "archive": places.printable(archive.database.path),
            "archive_bytes": archive.database.size(),
            "settings": places.printable(places.settings_file()),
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
                }
                for root in roots.configured(settings)
            ],
            "failed_plugins": _failed_plugins(archive),
            "waiting": found.waiting,
            "unreadable": found.unreadable,
            "damaged": found.damaged,
            "damaged_lines": found.damaged_lines,
            "loops": [session.label for session in archive.listing.looped()],
        }
    upload = _upload(archive, destination) if destination else None
    attention = any(entry["attention"] for entry in (*found.unreadable, *found.damaged, *status["failed_plugins"]))
    return status | {"upload": upload, "attention": attention or bool(upload and upload["error"])}


def _failed_plugins(archive: Archive) -> list[Document]:
    failed = {vendor: why for vendor, why in archive.plugins.failures().items() if vendor in PLUGINS} | PLUGINS.failures
    absent = {vendor: "it is not installed" for vendor in archive.sources.vendors() if vendor not in PLUGINS}
    return [
        {"vendor": vendor, "reason": reason, "attention": vendor in failed}
        for vendor, reason in sorted((absent | failed).items())
    ]


def _upload(archive: Archive, destination: Destination) -> Document:
    from ..uploader.backlog import survey

    backlog, summary = survey(archive, destination), archive.deliveries.summary(destination.id)
    error, error_at = archive.deliveries.error(destination.id)
    return {
        "url": destination.url,
        **scope_document(destination.scope),
        "visibility": destination.visibility,
        "paused": destination.paused,
        "streams_sent": summary.streams,
        "acknowledged_at": clock.rfc3339(summary.acknowledged_at),
        "streams_owed": backlog.streams,
        "lines_owed": backlog.lines,
        "owed_since": clock.rfc3339(backlog.oldest),
        "open": backlog.open,
        "awaiting_root": backlog.unaddressed,
        "out_of_scope": backlog.out_of_scope,
        "vendor_not_taken": backlog.unsupported,
        "cut_lines": summary.cut,
        "placeholder_lines": summary.placeholders,
        "error": error,
        "error_at": clock.rfc3339(error_at),
    }


def _explain(status: Document, most: int | None) -> Iterator[str]:
    running = status["daemon_running"]
    yield f"Daemon    {'running' if running else 'not running; `kintail watch` captures sessions as they happen'}"
    held = f"{counted(status['sessions'], 'session')} ({counted(status['subagents'], 'subagent')})"
    sizes = f"{size(status['source_bytes'])} of files in {size(status['archive_bytes'])}"
    yield f"Archive   {f'{held}, {sizes}' if status['sources'] else arguments.EMPTY}"
    yield f"          {status['archive']}"
    used = [root for root in status["roots"] if root["exists"] or root["transcripts"] or most is None]
    for index, root in enumerate(used):
        state = counted(root["transcripts"], "transcript") + ("" if root["exists"] else ", folder absent")
        yield f"{'' if index else 'Roots':10}{root['path']} ({root['vendor']}): {state}"
    if absent := len(status["roots"]) - len(used):
        yield f"{'' if used else 'Roots':10}{counted(absent, 'usual folder')} absent; `kintail status --all` names them"
    for plugin in status["failed_plugins"]:
        yield f"Plugin    {plugin['vendor']}: {plugin['reason']}; nothing is lost, and a working version catches up"
    yield from _explain_upload(status["upload"], running)
    for key, heading in (
        ("unreadable", "Skipped, until they can be read:"),
        ("damaged", "Damaged; the bytes are archived, and whole records among them are shown:"),
        ("waiting", "Waiting, and needing no attention:"),
    ):
        entries = sorted(status[key], key=lambda entry: not entry["attention"])
        if entries:
            yield from ("", heading, *map(_explain_file, entries[:most]))
        if most is not None and len(entries) > most:
            yield f"  and {len(entries) - most:,} more; `kintail status --all` names them"
    if status["loops"]:
        yield from (
            "",
            "Parents that form a loop, cut at (see `kintail why ID`):",
            *(f"  {at}" for at in status["loops"]),
        )


def _explain_file(entry: Document) -> str:
    where = f" ({entry['lines']:,}, from line {entry['first_line']:,})" if "lines" in entry else ""
    return f"  {entry['path']}: {entry['reason']}{where}"


def _explain_upload(upload: Document | None, running: bool) -> Iterator[str]:
    if upload is None:
        yield "Upload    no server is connected, so nothing leaves this machine"
        return
    yield f"Upload    {upload['url']}, {upload['visibility']}" + ("; paused until `kintail resume`" * upload["paused"])
    scope = [", ".join(upload["include"]) or "every folder"]
    scope += [f"except {', '.join(upload['exclude'])}"] * bool(upload["exclude"])
    scope += [f"started since {upload['since']}"] * bool(upload["since"])
    owed = f"{counted(upload['lines_owed'], 'line')} of {counted(upload['streams_owed'], 'session')}"
    details = {
        "url": f"scope: {'; '.join(scope)}",
        "streams_sent": f"sent: {counted(upload['streams_sent'], 'session')}, last at {upload['acknowledged_at']}",
        "streams_owed": f"owed: {owed}" + ("" if running else "; run `kintail push`"),
        "open": f"open until they are over: {upload['open']:,}",
        "awaiting_root": f"waiting to learn their root: {upload['awaiting_root']:,}",
        "out_of_scope": f"kept home: {upload['out_of_scope']:,}",
        "vendor_not_taken": f"of vendors that the server has not said it takes: {upload['vendor_not_taken']:,}",
        "cut_lines": f"sent with long strings cut: {counted(upload['cut_lines'], 'line')}",
        "placeholder_lines": f"sent as a placeholder: {counted(upload['placeholder_lines'], 'line')}",
        "error": f"error at {upload['error_at']}: {upload['error']}",
    }
    yield from (f"          {text}" for key, text in details.items() if upload[key])
