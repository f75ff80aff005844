"""Find the session that wrote what a 1.x fork holds a copy of. Only the copy's time and content point to it."""

from ..fields import embedded, table, word
from ..records import Record
from ..stores import Store

_UNLIKE_IN_A_COPY = ("parentID", "summary")
# The cross join makes it one look-up in the index for each older session.
_ORIGINALS = """SELECT s.id, m.data FROM session s CROSS JOIN message m
    WHERE m.session_id = s.id AND m.time_created = ? AND s.time_created <= m.time_created"""


class Origins:
    """For the copies in one fork, in order."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._author: str | None = None
        self._lost = False

    def author_of(self, copy: Record) -> str | None:
        """None unless exactly one session fits."""
        if self._lost:  # One unknown author keeps the fork at home, so the others no longer matter.
            return None
        if not (self._author and self._holders(copy, " AND s.id = ?", self._author)):
            holders = self._holders(copy)
            self._author = word(holders.pop()) if len(holders) == 1 else None
            self._lost = self._author is None
        return self._author

    def _holders(self, copy: Record, narrowing: str = "", *values: str) -> set[object]:
        rows = self._store.query(_ORIGINALS + narrowing, copy["time_created"], *values)
        return {row["id"] for row in rows if _copied(table(embedded(row["data"]))) == _copied(table(copy["data"]))}


def _copied(data: Record) -> Record:
    return {key: value for key, value in data.items() if key not in _UNLIKE_IN_A_COPY}
