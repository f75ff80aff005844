"""The calls that spawned a session's children, found without reading the whole session."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cache

from ..archive import Archive
from ..archive.messages import StoredMessage
from ..importer.message_text import Texts
from ..model.session import Session

_REACH = 200  # Calls on either side of a child's start.


def spawning_calls(archive: Archive, parent: Session, children: Sequence[Session]) -> dict[int, StoredMessage]:
    """By child. Calls' ids are not stored, so the calls nearest to each child's start are read back."""
    children = [child for child in children if child.spawn_call]
    if not (children and parent.listed):
        return {}
    texts, found = Texts(archive), dict[int, StoredMessage]()

    @cache
    def id_of(call: StoredMessage) -> str | None:
        return texts.of(call).call

    # An orchestrator's own calls are only in its record.
    for name in (parent.id, *archive.sessions.merged_into(parent.id)):
        calls = archive.messages.calls(name)
        for child in (child for child in children if child.id not in found):
            middle = bisect_right(calls, child.started_at or 0, key=lambda call: call.at or 0)
            near = (i for step in range(_REACH) for i in (middle - 1 - step, middle + step) if 0 <= i < len(calls))
            if call := next((calls[i] for i in near if id_of(calls[i]) == child.spawn_call), None):
                found[child.id] = call
    return found
