"""What the paths under `tmp/` mean, and whose transcript each is."""

import re
from hashlib import sha256

from ...model.facts import Header
from ...model.session import Ref
from ..fields import UUID, table, word
from ..plugin import Claimed
from ..records import Record

_UUID = re.compile(UUID)
_FOLDER = re.compile(r"tmp/[^/]+(?:/chats(?:/[^/]+)?)?")
_PROJECT_ROOT = re.compile(r"tmp/([^/]+/\.project_root)")
# What follows the stem is the " copy" of a file manager or a sync tool. A `.tmp-<pid>` is about to be renamed.
_CHAT = re.compile(
    r"tmp/[^/]+/chats/(?:(?P<folder>[^/]+)/)?(?P<stem>[^/ .]+)[^/]*\.(?:(?P<whole>json)|jsonl(?:\.unreadable-\d+)?)"
)


def leads_to_chats(folder: str) -> bool:
    return _FOLDER.fullmatch(folder) is not None


def claim(path: str) -> Claimed | None:
    if chat := _CHAT.fullmatch(path):
        return Claimed("transcript", source_name(path), form="document" if chat["whole"] else "bytes")
    marker = _PROJECT_ROOT.fullmatch(path)
    return Claimed("sidecar", marker[1]) if marker else None


def project_hash(folder: str) -> str:
    """What a header holds in place of the working folder."""
    return sha256(folder.encode()).hexdigest()


def source_name(path: str) -> str:
    return "/".join(filter(None, _place(path)))


def identify(path: str, record: Record, intact: bool) -> Header | None:
    """Whose the transcript is. Without a header, only a child's path holds a whole id."""
    folder, stem = _place(path)
    filed_as_child = bool(folder) and not stem.startswith("session-")
    name = word(record.get("sessionId")) or word(table(record.get("$set")).get("sessionId"))
    if name is None:
        return _child(stem, folder) if filed_as_child and not intact and word(record.get("id")) else None
    kind = record.get("kind")
    if kind == "main" or (kind != "subagent" and not filed_as_child):
        return Header(Ref(name), "not_subagent")
    if not filed_as_child and stem.startswith("session-") and _UUID.fullmatch(name) and stem.endswith(name[:8]):
        return _child(stem, name)  # In 0.33 the id is the parent's, and the child has none of its own.
    return _child(name, folder)


def parent_of(path: str, child: Ref) -> str | None:
    return child.scope or _place(path)[0] or None


def child_named(name: str, parent: str) -> Ref:
    """The child with this id. Short ids get reused under other parents."""
    return Ref(name, "" if _UUID.fullmatch(name) else parent)


def _child(name: str, parent: str) -> Header:
    return Header(child_named(name, parent), "subagent")


def _place(path: str) -> tuple[str, str]:
    """The file's folder under `chats/`, if any, and its name without the endings."""
    chat = _CHAT.fullmatch(path)
    if chat is None:
        raise ValueError("not a transcript's path")
    return chat["folder"] or "", chat["stem"]
