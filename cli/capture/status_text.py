"""The status document, for people."""

from collections.abc import Iterator
from datetime import datetime
from itertools import groupby

from ...model import clock
from ...views.documents import Document
from ...views.figures import counted, duration, size
from ..opening import EMPTY
from .verdict import only_serves

_LEFT_OUT = {
    "excluded": "excluded by the settings",
    "forgotten": "forgotten",
    "pruned": "pruned",
    "undecided": "waiting until their folder or parent is known",
}
_FILE_HEADINGS = {
    "uncaptured": "Not captured yet:",
    "unreadable": "Skipped, until they can be read:",
    "damaged": "Damaged; the bytes are archived, and whole records among them are shown:",
    "waiting": "Waiting, and needing no attention:",
}


def explain(status: Document, most: int | None) -> Iterator[str]:
    """The lines that `kintail status` prints. `most` is how many files of each kind to name."""
    yield status["verdict"]
    yield from (f"Also: {problem['message']}" for problem in status["problems"][1:])
    yield ""
    is_client = not only_serves(status)
    if is_client:
        yield from _explain_daemon(status)
    if status["sessions"] is None:
        yield f"Archive   {status['archive']} cannot be read"
        return
    yield from _explain_archive(status, is_client)
    yield from _explain_roots(status["roots"], most, is_client)
    if left_out := [f"{count:,} {_LEFT_OUT[reason]}" for reason, count in sorted(status["left_out"].items())]:
        yield f"Left out  files, or sessions in a database: {', '.join(left_out)}"
    for plugin in status["failed_plugins"]:
        yield f"Plugin    {plugin['vendor']}: {plugin['reason']}; nothing is lost, and a working version catches up"
    if is_client:
        yield from _explain_upload(status["upload"])
    yield from _explain_users(status["users"], most)
    for key, heading in _FILE_HEADINGS.items():
        files = sorted(status[key], key=lambda entry: not entry["attention"])
        yield from _section(heading, list(map(_explain_file, files)), most)
    yield from _explain_drift(status, most)
    yield from _section("Parents that form a loop, cut at (see `kintail why ID`):", status["loops"], None)


def _section(heading: str, entries: list[str], most: int | None) -> Iterator[str]:
    if entries:
        yield from ("", heading, *(f"  {entry}" for entry in entries[:most]))
        yield from _more(len(entries) - len(entries[:most]), indent=2)


def _more(unnamed: int, indent: int) -> Iterator[str]:
    if unnamed:
        yield f"{'':{indent}}and {unnamed:,} more; `kintail status --all` names them"


def _explain_archive(status: Document, is_client: bool) -> Iterator[str]:
    held = f"{counted(status['sessions'], 'session')} ({counted(status['subagents'], 'subagent')})"
    sizes = f"{size(status['source_bytes'])} of files in {size(status['archive_bytes'])}"
    empty = EMPTY if is_client else "nothing has been uploaded yet"
    yield f"Archive   {f'{held}, {sizes}' if status['sources'] else empty}"
    yield f"          {status['archive']}"
    if status["last_activity_at"]:
        yield f"          the newest line was written {_ago(status['last_activity_at'])}"


def _explain_roots(roots: list[Document], most: int | None, is_client: bool) -> Iterator[str]:
    used = [root for root in roots if root["exists"] or root["transcripts"] or most is None]
    by_vendor = [list(group) for _, group in groupby(used, key=lambda root: root["vendor"])]
    named = [root for group in by_vendor for root in group[:most]]
    for index, root in enumerate(named):
        state = counted(root["transcripts"], "transcript") + ("" if root["exists"] else ", folder absent")
        state += f", {counted(root['uncaptured'], 'file')} to capture" * bool(root["uncaptured"])
        yield f"{'' if index else 'Roots':10}{root['path']} ({root['vendor']}): {state}"
    yield from _more(len(used) - len(named), indent=10)
    if is_client and not used:
        yield "Roots     no agent's folder was found; `kintail status --all` names those that were looked for"


def _explain_drift(status: Document, most: int | None) -> Iterator[str]:
    records = [
        f"{entry['vendor']} {entry['version'] or '(version unknown)'}: {counted(entry['count'], 'record')} "
        f"of type {entry['type']}"
        for entry in status["unknown_records"]
    ]
    files = [f"{entry['path']} ({entry['vendor']})" for entry in status["unclaimed_files"]]
    yield from _section("Archived, but of types that no plugin knows; a newer kintail may read them:", records, most)
    yield from _section("Not captured: they look like transcripts, but no plugin claims them:", files, most)


def _explain_daemon(status: Document) -> Iterator[str]:
    daemon = status["daemon"]
    if not status["daemon_running"]:
        yield "Daemon    not running; `kintail service install` or `kintail watch` captures sessions as they happen"
    else:
        since = f" (pid {daemon['pid']}), started {_ago(daemon['started_at'])}" if daemon["pid"] else ""
        yield f"Daemon    {'stuck' if daemon['stuck'] else 'running'}{since}"
    if daemon["polling"]:
        yield f"          polling, which loses nothing: {daemon['polling']}"
    error = daemon["last_error"]
    if error and not any(error["message"] in problem["message"] for problem in status["problems"]):
        yield f"          last error, {_ago(error['at'])}: {error['message']}"


def _ago(moment: str | None) -> str:
    if moment is None:
        return "never"
    return f"{duration(clock.now() - clock.from_datetime(datetime.fromisoformat(moment)))} ago"


def _explain_file(entry: Document) -> str:
    where = f" ({entry['lines']:,}, from line {entry['first_line']:,})" if "lines" in entry else ""
    return f"{entry['path']}: {entry['reason']}{where}"


def _explain_users(users: list[Document], most: int | None) -> Iterator[str]:
    """Every user, and the machines of each that uploaded last."""
    for index, user in enumerate(users):
        held = f"{counted(user['sessions'], 'session')} ({user['shared']:,} shared)"
        stored = f"{size(user['stored_bytes'])} of {size(user['quota_bytes'])}"
        yield f"{'' if index else 'Users':10}{user['user']}: {held}, {stored}"
        for machine in user["machines"][:most]:
            last = f", last upload {_ago(at)}" if (at := machine["last_upload_at"]) else ""
            yield f"{'':12}{machine['name'] or '(unnamed machine)'}: {counted(machine['sessions'], 'session')}{last}"
        yield from _more(len(user["machines"]) - len(user["machines"][:most]), indent=12)


def _explain_upload(upload: Document | None) -> Iterator[str]:
    if upload is None:
        yield "Upload    no server is connected, so nothing leaves this machine"
        return
    yield f"Upload    {upload['url']}, {upload['visibility']}" + ("; paused until `kintail resume`" * upload["paused"])
    scope = [", ".join(upload["include"]) or "every folder"]
    scope += [f"except {', '.join(upload['exclude'])}"] * bool(upload["exclude"])
    scope += [f"started since {upload['since']}"] * bool(upload["since"])
    owed = f"{counted(upload['lines_owed'], 'line')} of {counted(upload['streams_owed'], 'session')}"
    new = ", ".join(f"{count:,} of {vendor}" for vendor, count in upload["vendors_not_allowed"].items())
    allow = f"`kintail allow {' '.join(upload['vendors_not_allowed'])}`"
    details = {
        "url": f"scope: {'; '.join(scope)}",
        "streams_sent": f"sent: {counted(upload['streams_sent'], 'session')}, last {_ago(upload['acknowledged_at'])}",
        "streams_owed": f"owed: {owed}, the oldest last written {_ago(upload['owed_since'])}",
        "deletions_owed": f"forgotten, and not yet deleted there: {counted(upload['deletions_owed'], 'session')}",
        "open": f"not yet marked as ended there, since they may go on: {counted(upload['open'], 'session')}",
        "awaiting_root": f"waiting to learn their root or parent: {upload['awaiting_root']:,}",
        "out_of_scope": f"kept home: {upload['out_of_scope']:,}",
        "folder_unreadable": f"of those, until a folder of theirs can be read: {upload['folder_unreadable']:,}",
        "vendors_not_allowed": f"of programs that kintail did not read when you connected: {new}; {allow} uploads them",
        "vendor_not_taken": f"of vendors that the server has not said it takes: {upload['vendor_not_taken']:,}",
        "cut_lines": f"sent with long strings cut: {counted(upload['cut_lines'], 'line')}",
        "placeholder_lines": f"sent as a placeholder: {counted(upload['placeholder_lines'], 'line')}",
        "error": f"failing since {_ago(upload['error_at'])}",
    }
    yield from (f"          {text}" for key, text in details.items() if upload[key])
