"""Sessions as users ask for them, and as far as the viewer may see them."""

from os.path import commonprefix
from typing import Any, Literal

from ...model.filter import Filter
from ...model.session import Session, with_ancestors, with_descendants
from ..database import AFTER_ANY_TEXT, NO_LIMIT, Row
from ..facts.sessions import SESSION
from .filters import LATEST_FIRST, STATE, FilteredTable, idle_before
from .viewers import Role, seen_by

_COLUMNS = SESSION.of("s").replace("s.state,", f"{STATE},")
# A session known only by name is worth showing unless one with that name is archived: a copy's folder names it again.
_WORTH_SHOWING = """(s.listed = 1 OR s.merged_into IS NOT NULL OR NOT EXISTS (SELECT 1 FROM sessions t
    WHERE t.label = s.name AND t.owner = s.owner AND (t.listed = 1 OR t.merged_into IS NOT NULL)))"""
_WITHHELD = "(private)"


def _withheld(session: Session) -> Session:
    """A blank session with only this one's place in the tree, so that a shared session below it can be drawn."""
    kept = {name: getattr(session, name) for name in ("id", "parent", "linked_parent", "root", "depth")}
    blank = {"name": _WITHHELD, "label": _WITHHELD, "owner": "", "vendor": "", "scope": "", "details": "{}"}
    unknown = {"listed": False, "verdict": "indeterminate", "provenance": "unattributed", "visibility": "private"}
    return SESSION.all([tuple(map((kept | blank | unknown).get, SESSION.names))])[0]


def is_withheld(session: Session) -> bool:
    return session.label == _WITHHELD and not session.vendor


class Listing(FilteredTable):
    def get(self, session: int) -> Session:
        """The session. If the viewer may not see it, it comes back blank and not listed."""
        return self._select("s.id = ?", session)[0]

    def matching(self, among: Filter, limit: int | None = None) -> list[Session]:
        """The sessions that pass the filter, the most recently active first."""
        where, values = self._conditions(among)
        return self._select(f"{where} ORDER BY {LATEST_FIRST} LIMIT ?", *values, NO_LIMIT if limit is None else limit)

    def families(self, among: Filter) -> list[int]:
        """The roots of the families that have a matching member, the most recently active first."""
        where, values = self._conditions(among)
        order = "max(s.active_at) DESC NULLS LAST, s.root"
        return self._db.column(f"SELECT s.root FROM sessions s WHERE {where} GROUP BY s.root ORDER BY {order}", *values)

    def members(self, root: int) -> list[Session]:
        """The family's sessions in the order they started, with those that are known only by name."""
        seen, viewer = seen_by(self._viewer)
        members = self._select("s.root = ? ORDER BY s.started_at NULLS LAST, s.label, s.id", root)
        shown = self._db.column(
            f"SELECT id FROM sessions s WHERE root = ? AND {_WORTH_SHOWING} AND {seen}", root, *viewer
        )
        kept = with_ancestors(shown, members)
        return [member for member in members if member.id in kept]

    def subtree(self, session: Session) -> list[Session]:
        """The session and its descendants, as `members` gives them."""
        members = self.members(session.root)
        kept = with_descendants([session.id], members)
        return [member for member in members if member.id in kept]

    def looped(self) -> list[Session]:
        seen, viewer = seen_by(self._viewer)
        return self._select(f"s.parent IS NULL AND s.linked_parent IS NOT NULL AND {seen} ORDER BY s.label", *viewer)

    def starting_with(self, prefix: str, user: str | None = None) -> list[Session]:
        """A few of the sessions whose id or alias has the prefix; only those that match exactly, if any do."""
        (seen, viewer), prefix = seen_by(self._viewer), self._db.key(prefix)
        where = f"""s.label >= ? AND s.label < ? AND s.owner = coalesce(?, s.owner) AND {seen} AND {_WORTH_SHOWING}
            AND (s.listed = 1 OR s.parent IS NOT NULL OR s.merged_into IS NOT NULL
                OR EXISTS (SELECT 1 FROM sessions c WHERE c.linked_parent = s.id))
            ORDER BY s.label, s.owner, s.id LIMIT 12"""
        found = self._select(where, prefix, prefix + AFTER_ANY_TEXT, user, *viewer)
        chosen = [session for session in found if session.label == prefix] or found
        return list(map(self.get, dict.fromkeys(session.merged_into or session.id for session in chosen)))

    def newest_starting_with(self, prefix: str, limit: int) -> list[Session]:
        where, values = self._conditions(Filter())
        span = self._db.key(prefix), self._db.key(prefix) + AFTER_ANY_TEXT
        order = "ORDER BY s.active_at DESC NULLS LAST, s.label LIMIT ?"
        return self._select(f"{where} AND s.label >= ? AND s.label < ? {order}", *values, *span, limit)

    def named(self, label: str, owner: str) -> Session | None:
        """The archived session with exactly this id or alias. One that the viewer may not see is as good as absent."""
        seen, viewer = seen_by(self._viewer)
        query = f"""SELECT coalesce(s.merged_into, s.id) FROM sessions s WHERE s.label = ? AND s.owner = ? AND {seen}
            ORDER BY s.listed DESC, s.id"""
        found = map(self.get, self._db.column(query, self._db.key(label), owner, *viewer))
        return next((session for session in found if session.listed), None)

    def may_name(self, label: str, owner: str) -> bool:
        """Whether the viewer may be told this id. Of another user's, only those of the sessions that they can see."""
        return self._viewer in (Role.OPERATOR, owner) or self.named(label, owner) is not None

    def choices(self, column: Literal["vendor", "owner"], limit: int) -> list[str]:
        """The values that a filter could take, the most recently active first."""
        where, values = self._conditions(Filter())
        query = f"""SELECT s.{column} FROM sessions s WHERE {where} AND s.{column} <> ''
            GROUP BY s.{column} ORDER BY max(s.active_at) DESC NULLS LAST, s.{column} LIMIT ?"""
        return self._db.column(query, *values, limit)

    def pulse(self, root: int | None = None) -> Row:
        """Figures that change when the viewer's sessions do. A revision would also count the work hidden from them."""
        where, values = self._conditions(Filter())
        if root is not None:
            where, values = f"{where} AND s.root = ?", [*values, root]
        query = f"""SELECT count(*), count(*) FILTER (WHERE {STATE} = 'running'), sum(s.written_at), sum(s.updated_at),
                sum(s.last_number), sum(s.output_tokens), sum(s.depth), sum(s.closed), count(s.spawn_call),
                count(s.waiting_for), sum(length(s.state)), sum(length(s.provenance)), sum(length(s.title)),
                sum(length(s.visibility))
            FROM sessions s WHERE {where}"""
        return self._db.rows(query, idle_before(), *values)[0]

    def variety(self) -> Row:
        """Figures that change when the values that a filter could take do."""
        where, values = self._conditions(Filter())
        counts = "count(DISTINCT s.vendor), count(DISTINCT s.cwd), count(DISTINCT s.owner)"
        return self._db.rows(f"SELECT {counts} FROM sessions s WHERE {where}", *values)[0]

    def aliases(self, session: Session) -> list[str]:
        seen, viewer = seen_by(self._viewer)
        query = f"""SELECT DISTINCT a.label FROM sessions s JOIN sessions a ON a.merged_into = s.id
            WHERE s.id = ? AND a.label <> s.label AND {seen} ORDER BY a.label"""
        return self._db.column(query, session.id, *viewer)

    def distinct_length(self, label: str) -> int:
        """How much of the id it takes to tell it from every other."""
        seen, viewer = seen_by(self._viewer)
        query = f"""SELECT (SELECT max(label) FROM sessions s WHERE label < ? AND {seen}),
            (SELECT min(label) FROM sessions s WHERE label > ? AND {seen})"""
        neighbours = self._db.rows(query, label, *viewer, label, *viewer)[0]
        return 1 + max(len(commonprefix([label, other or ""])) for other in neighbours)  # noqa: RUF071

    def label(self, session: int) -> str:
        seen, viewer = seen_by(self._viewer)
        label = self._db.value(f"SELECT label FROM sessions s WHERE id = ? AND {seen}", session, *viewer)
        return _WITHHELD if label is None else label

    def counts(self) -> tuple[int, int]:
        """How many sessions there are, and how many of them are subagents."""
        where, values = self._conditions(Filter())
        query = f"SELECT count(*), count(*) FILTER (WHERE verdict = 'subagent') FROM sessions s WHERE {where}"
        return self._db.rows(query, *values)[0]

    def _select(self, where: str, *values: Any) -> list[Session]:
        seen, viewer = seen_by(self._viewer)
        query = f"SELECT {_COLUMNS}, {seen} FROM sessions s WHERE {where}"
        rows = self._db.rows(query, idle_before(), *viewer, *values)
        sessions = SESSION.all([row[:-1] for row in rows])
        return [session if row[-1] else _withheld(session) for session, row in zip(sessions, rows, strict=True)]
