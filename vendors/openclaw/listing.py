"""What OpenClaw records of a session apart from its entries, in the database or in the older `sessions.json`.

A session has an id and a key. The key is its address, and passes to a new id when the session is reset.
"""

from collections.abc import Iterator

from ...model.facts import Facts
from ...model.session import Ref, State
from ..fields import milliseconds, table, text, word
from ..records import Record
from ..stores import Item

LISTING = "listing"

_ENDINGS: dict[str, State] = {"failed": "failed", "timeout": "failed", "killed": "interrupted"}


def item(name: str, key: str, at: object, *, spawned_by: object = None, **fields: object) -> Item:
    """`fields` can be a `parent`'s and an `origin`'s id, a `title`, and the last run's `status` and `ended_at`."""
    row = {"session_key": key, "spawned": bool(spawned_by) or ":subagent:" in key} | fields
    if text(row.get("status")) not in _ENDINGS:  # Any other changes at each turn, and says no more than the entries.
        row |= {"status": None, "ended_at": None}
    return Item(LISTING, name, row, milliseconds(at))


def items_in_index(index: Record) -> Iterator[Item]:
    for key, value in index.items():
        entry = table(value)
        if name := word(entry.get("sessionId")):
            spawner = table(index.get(text(entry.get("spawnedBy"))))
            began, spawner_began = (milliseconds(one.get("sessionStartedAt")) for one in (entry, spawner))
            # The spawner's key may have passed to a later session.
            parent = word(spawner.get("sessionId")) if began and spawner_began and spawner_began <= began else None
            about = {"title": word(entry.get("label")), "status": entry.get("status"), "ended_at": entry.get("endedAt")}
            yield item(name, key, entry.get("updatedAt"), spawned_by=entry.get("spawnedBy"), parent=parent, **about)


def describe(session: Ref, row: Record, facts: Facts) -> None:
    traits, key = facts.traits(session), row["session_key"]
    traits.title = word(row.get("title")) or traits.title
    traits.agent = key.split(":")[1] if key.startswith("agent:") else None
    if status := row["status"]:
        traits.outcome, traits.outcome_reason = _ENDINGS[status], status
        traits.outcome_at = milliseconds(row["ended_at"])
    else:
        traits.outcome = None
    if row["spawned"]:
        facts.claim(session, token(key))
    if parent := word(row.get("parent")):
        facts.link(session, Ref(parent), "registry", None, None)


def token(key: str) -> str:
    """Joins a child to the call whose result names its key."""
    return f"openclaw {key}"
