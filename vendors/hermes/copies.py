"""Tell a session's own messages from the unmarked copies that compaction and `/branch` store."""

from collections import Counter
from typing import NamedTuple

from ..content import plain
from ..fields import fingerprint, seconds
from ..records import Record
from ..session_tables import Entry
from ..stores import Store
from . import relatives
from .messages import decoded, is_summary

# Milliseconds. Copies are written in one go, unlike anything that a person or a model adds.
_WITH_A_SUMMARY, _BETWEEN_COPIES, _BETWEEN_MATCHING_COPIES = 500, 1000, 10_000


class _Row(NamedTuple):
    id: int
    session: str
    mark: str
    at: int
    undone: bool
    is_summary: bool


def outline(store: Store, session: Record) -> list[Entry]:
    """A compaction stores its summary between copies of the first and last messages. Those copies are left out.

    Such a copy repeats an earlier message, and has either an old time or the summary's.
    """
    rows = _conversation(store, session)
    summaries = [row.at for row in rows if row.is_summary]
    inherited = _count_inherited(store, session, [row for row in rows if row.session == session["id"]])
    entries: list[Entry] = []
    places: dict[str, int | None] = {}
    latest = 0
    for row in rows:
        own, is_inherited = row.session == session["id"], row.session == session["id"] and len(entries) < inherited
        repeats = row.mark in places and not is_inherited
        if repeats and summaries and (row.at <= latest or any(abs(row.at - at) < _WITH_A_SUMMARY for at in summaries)):
            if row.undone and (place := places[row.mark]) is not None:
                entries[place] = entries[place]._replace(undone=True)
            continue
        places[row.mark], latest = len(entries) if own else None, max(latest, row.at)
        if own:
            entries.append(Entry(row.id, f"{row.session} {row.mark}", row.undone, is_inherited))
    return entries


def _count_inherited(store: Store, session: Record, rows: list[_Row]) -> int:
    """How many of a branch's first rows are its origin's. If the origin was deleted, only their times tell."""
    if not (origin := relatives.origin_of(store, session)) or len(relatives.parts_of(store, session)) > 1:
        return 0
    held = Counter(row.mark for row in _rows(store, origin))
    longest_gap, before = _BETWEEN_MATCHING_COPIES if held else _BETWEEN_COPIES, seconds(session["started_at"]) or 0
    copied = 0
    for number, row in enumerate(rows, 1):
        matches = not held or held[row.mark] > 0
        # A copy may differ from its original, but is then followed at once by others that do not.
        if row.at - before > (longest_gap if matches else _WITH_A_SUMMARY):
            break
        if matches:
            copied = number
            held.subtract([row.mark] if held else [])
        before = max(before, row.at)
    return copied


def _conversation(store: Store, session: Record) -> list[_Row]:
    return [row for part in relatives.parts_of(store, session) for row in _rows(store, part["id"])]


def _rows(store: Store, name: str) -> list[_Row]:
    """Calls and results are known by their ids, since a copy's arguments and output may have been cut short."""
    columns = store.columns("messages")
    undone = " AND ".join(f"{flag} = 0" for flag in ("active", "compacted") if flag in columns) or "0"
    query = f"""SELECT id, role, timestamp, {undone} AS undone, CASE WHEN role <> 'tool' THEN content END AS content,
        coalesce(tool_call_id, CASE WHEN json_valid(tool_calls) THEN json_extract(tool_calls, '$[0].id') END) AS call
        FROM messages WHERE session_id = ? ORDER BY id"""
    rows: list[_Row] = []
    for row in store.query(query, name):
        words = plain(decoded(row["content"])).strip()
        summary = is_summary(words)
        mark = f"{row['role']} {fingerprint(words) if summary or not row['call'] else row['call']}"
        rows.append(_Row(row["id"], name, mark, seconds(row["timestamp"]) or 0, bool(row["undone"]), summary))
    return rows
