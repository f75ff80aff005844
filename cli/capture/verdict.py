"""Is everything captured and delivered? Answered from the status document."""

from collections.abc import Iterator

from ...model.system import locks
from ...views.documents import Document
from ...views.figures import counted
from .troubles import PARTLY_READ


def judge(status: Document, faults: list[str]) -> Document:
    """The verdict and the problems, gravest first. `faults` are what `status` itself found wrong with the archive."""
    topics: dict[str, str] = {}
    for topic, message in _problems(status, faults):
        if not any(earlier in message for earlier in topics):
            topics[message] = topic
    return {
        "verdict": f"Needs attention: {next(iter(topics))}" if topics else _all_clear(status),
        "attention": bool(topics),
        "problems": [{"topic": topic, "message": message} for message, topic in topics.items()],
    }


def only_serves(status: Document) -> bool:
    """Whether this is a server that has nothing of its own to capture or upload."""
    has_agents = any(root["exists"] or root["transcripts"] for root in status["roots"])
    return bool(status["users"]) and not (has_agents or status["daemon_running"] or status["upload"])


def _problems(status: Document, faults: list[str]) -> Iterator[tuple[str, str]]:
    daemon, upload, running = status["daemon"], status["upload"], status["daemon_running"]
    yield from (("archive", fault) for fault in faults)
    for topic, error in daemon["errors"].items():
        if topic == "exit":
            yield "daemon", f"the daemon has stopped, and needs starting again: {error['message']}"
        else:
            yield topic, error["message"]
    if daemon["stuck"]:
        yield "daemon", f"the daemon (pid {daemon['pid']}) is stuck or suspended; end it, and start it again"
    if behind := _files_behind(status):
        files = counted(behind, "file")
        if not running and not locks.is_held(locks.CATCH_UP):
            yield "capture", f"{files} to capture, and no daemon; run `kintail import` or `kintail service install`"
        elif (
            running and not daemon["catching_up"] and not daemon["errors"] and _needing_attention(status["uncaptured"])
        ):
            advice = "run `kintail import`, and restart the daemon from this shell, in case it lacks a root"
            yield "capture", f"{files} to capture, some long overdue; {advice}"
    if upload and upload["error"]:
        yield "upload", upload["error"]
    elif upload and upload["lines_owed"] and not (upload["paused"] or running or locks.is_held(locks.UPLOAD)):
        yield "upload", f"{counted(upload['lines_owed'], 'line')} to deliver, and no daemon; run `kintail push`"
    if upload and upload["deletions_owed"]:
        sessions = counted(upload["deletions_owed"], "forgotten session")
        advice = "`kintail resume` and `kintail push`" if upload["paused"] else "`kintail push`"
        yield "upload", f"{upload['url']} may still hold {sessions}; run {advice}"
    if upload and upload["unshares_owed"]:
        sessions = counted(upload["unshares_owed"], "unshared session")
        yield "upload", f"{upload['url']} may still show {sessions} to others; run `kintail unshare` again"
    for user in (user["user"] for user in status["users"] if user["full"]):
        yield "quota", f"{user} has used up their quota; raise it with `kintail limits {user} --quota SIZE`"
    if count := _needing_attention(status["unreadable"]):
        yield "capture", f"{counted(count, 'path')} cannot be read; mend or remove what is named below"
    if count := _needing_attention(status["damaged"]):
        yield "capture", f"{counted(count, 'file')} archived but not understood; a later kintail may read more"
    for plugin in status["failed_plugins"]:
        if plugin["attention"]:
            yield "plugin", f"the {plugin['vendor']} plugin is set aside; upgrade or remove it"


def _all_clear(status: Document) -> str:
    upload = status["upload"]
    owed = counted(upload["lines_owed"], "line") if upload and upload["lines_owed"] else None
    if behind := _files_behind(status):
        return f"Catching up: {counted(behind, 'file')} to capture" + (f", {owed} to deliver." if owed else ".")
    if status["users"] and upload is None:
        held = f"This server holds {counted(sum(user['sessions'] for user in status['users']), 'session')}"
        own = "" if only_serves(status) else " Everything on this machine is captured."
        return f"{held} of {counted(len(status['users']), 'user')}.{own}"
    if not status["sources"]:
        return "There is nothing to capture yet."
    if upload is None:
        return "Everything is captured. No server is connected."
    if owed and upload["paused"]:
        return f"Everything is captured. Uploads are paused, with {owed} to deliver after `kintail resume`."
    if owed:
        return f"Everything is captured. Delivering {owed}."
    if held := upload["awaiting_root"] + upload["vendor_not_taken"]:
        return f"Everything is captured, and delivered except for {counted(held, 'session')} that cannot be sent yet."
    return f"Everything is captured{', and all in scope is' if upload['out_of_scope'] else ' and'} delivered."


def _files_behind(status: Document) -> int:
    partly_read = (entry for entry in status["waiting"] if entry["reason"] == PARTLY_READ)
    return len({entry["path"] for entry in (*status["uncaptured"], *partly_read)})


def _needing_attention(entries: list[Document]) -> int:
    return sum(entry["attention"] for entry in entries)
