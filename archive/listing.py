"""Sessions as users ask for them."""

from os.path import commonprefix
from typing import Any

from ..model import clock
from ..model.session import Filter, Session, with_ancestors
from .database import Table
from .sessions import SESSION

_STATE = "CASE WHEN s.state = 'running' AND s.active_at <= ? THEN 'unfinished' ELSE s.state END"
_SELECT = f"SELECT {SESSION.of('s').replace('s.state,', f'{_STATE},')} FROM sessions s"
# A session known only by name is worth showing unless one with that name is archived: a copy's folder names it again.
_VISIBLE = """(s.listed = 1 OR s.merged_into IS NOT NULL
    OR NOT EXISTS (SELECT 1 FROM sessions t WHERE t.label = s.name AND (t.listed = 1 OR t.merged_into IS NOT NULL)))"""
_AFTER_ANY_TEXT = "\U0010ffff"


def conditions(among: Filter) -> tuple[str, list[Any]]:
    """The filter as a condition on the sessions `s`, with its values."""
    project = among.project
    clauses: list[tuple[bool, str, Any]] = [
        (among.parent is not None, "s.parent = ?", [among.parent]),
        (among.roots, "s.parent IS NULL", []),
        (among.vendor is not None, "s.vendor = ?", [among.vendor]),
        (among.since is not None, "s.active_at >= ?", [among.since]),
        (among.state is not None, f"{_STATE} = ?", [_idle_before(), among.state]),
    ]
    if project:
        found = "= 1" if project.startswith("/") else "> 0"
        folder = f"/{project.strip('/')}/".replace("//", "/")
        clauses.append((True, f"instr(s.cwd || '/', ?) {found}", [folder]))
    chosen = [(clause, values) for wanted, clause, values in clauses if wanted]
    where = " AND ".join(["s.listed = 1", *(clause for clause, _ in chosen)])
    return where, [value for _, values in chosen for value in values]


def _idle_before() -> int:
    return clock.now() - clock.HOUR


class Listing(Table):
    def get(self, session: int) -> Session:
        return self._select("s.id = ?", session)[0]

    def matching(self, among: Filter, limit: int | None = None) -> list[Session]:
        """The most recently active first."""
        where, values = conditions(among)
        return self._select(
            f"{where} ORDER BY s.active_at DESC, s.label LIMIT ?", *values, -1 if limit is None else limit
        )

    def families(self, among: Filter) -> list[int]:
        """The roots of the families that have a matching member, the most recently active first."""
        where, values = conditions(among)
        query = f"SELECT s.root FROM sessions s WHERE {where} GROUP BY s.root ORDER BY max(s.active_at) DESC, s.root"
        return self._db.column(query, *values)

    def members(self, root: int) -> list[Session]:
        """In the order they started, with those that are known only by name."""
        members = self._select("s.root = ? ORDER BY s.started_at IS NULL, s.started_at, s.label", root)
        visible = self._db.column(f"SELECT id FROM sessions s WHERE root = ? AND {_VISIBLE}", root)
        kept = with_ancestors(visible, members)
        return [member for member in members if member.id in kept]

    def looped(self) -> list[Session]:
        return self._select("s.parent IS NULL AND s.linked_parent IS NOT NULL ORDER BY s.label")

    def starting_with(self, prefix: str) -> list[Session]:
        """A few of the sessions whose id or alias has the prefix; only those that match exactly, if any do."""
        related = """(s.listed = 1 OR s.parent IS NOT NULL OR s.merged_into IS NOT NULL
            OR s.id IN (SELECT linked_parent FROM sessions))"""
        where = f"s.label >= ? AND s.label < ? AND {_VISIBLE} AND {related} ORDER BY s.label LIMIT 12"
        found = self._select(where, prefix, prefix + _AFTER_ANY_TEXT)
        chosen = [session for session in found if session.label == prefix] or found
        return list(map(self.get, dict.fromkeys(session.merged_into or session.id for session in chosen)))

    def aliases(self, session: Session) -> list[str]:
        query = "SELECT DISTINCT label FROM sessions WHERE merged_into = ? AND label <> ? ORDER BY label"
        return self._db.column(query, session.id, session.label)

    def distinct_length(self, label: str) -> int:
        """How much of the id it takes to tell it from every other."""
        neighbours = self._db.rows(
            """SELECT (SELECT max(label) FROM sessions WHERE label < ?1),
                (SELECT min(label) FROM sessions WHERE label > ?1)""",
            label,
        )[0]
        return 1 + max(len(commonprefix([label, other or ""])) for other in neighbours)  # noqa: RUF071

    def label(self, session: int) -> str:
        return self._db.value("SELECT label FROM sessions WHERE id = ?", session)

    def counts(self) -> tuple[int, int]:
        """How many sessions there are, and how many of them are subagents."""
        query = "SELECT count(*), count(*) FILTER (WHERE verdict = 'subagent') FROM sessions WHERE listed = 1"
        return self._db.rows(query)[0]

    def _select(self, where: str, *values: Any) -> list[Session]:
        return SESSION.all(self._db.rows(f"{_SELECT} WHERE {where}", _idle_before(), *values))
