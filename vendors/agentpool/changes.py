"""Tell which sessions have changed. No column says so, and wolfharness rewrites a turn's rows in place."""

from collections import defaultdict
from contextlib import suppress

from ..fields import fingerprint, word
from ..stores import DamagedError, Store, require
from .items import TAIL, conversations

_NEEDED = {"conversation": ("id", "agent_name", "start_time"), "message": ("id", "session_id", "role", "content")}
_NO_AGENT = "__opencode_bootstrap__"
_WATCHED = 16  # Sessions, beside their ancestors. Arbitrary, and above what one person keeps busy at once.


def versions(store: Store) -> dict[str, str]:
    require(store, _NEEDED)
    marks: defaultdict[str, str] = defaultdict(str)
    parents: dict[str, str] = {}
    for row in conversations(store):
        marks[row["id"]], parents[row["id"]] = fingerprint(repr(row)), row.get("parent_id") or ""
    # The index on `session_id` answers this alone, so no message is opened.
    counts = store.query("SELECT session_id, count(*) AS held, max(rowid) AS last FROM message GROUP BY 1 ORDER BY 3")
    for row in counts:
        marks[row["session_id"]] += f" {row['held']} {row['last']}"
    for name in _with_ancestors([row["session_id"] for row in counts[-_WATCHED:]], parents):
        with suppress(DamagedError):  # Reading the session reports it.
            marks[name] += _tail(store, name)
    return {name: mark for name, mark in marks.items() if mark and word(name) and name != _NO_AGENT}


def _with_ancestors(names: list[str], parents: dict[str, str]) -> set[str]:
    """A lead's turn stays open while any number of children come and go."""
    found: set[str] = set()
    for name in names:
        while name and name not in found:
            found.add(name)
            name = parents.get(name, "")
    return found


def _tail(store: Store, name: str) -> str:
    newest = f"rowid IN (SELECT rowid FROM message WHERE session_id = ? ORDER BY rowid DESC LIMIT {TAIL})"
    return "".join(f" {fingerprint(repr(row))}" for row in store.select("message", newest, name))
