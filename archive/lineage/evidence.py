"""The lineage record: links, and the two halves from which a link by spawning call is made."""

from collections.abc import Iterable
from typing import NamedTuple

from ...model.session import NO_SOURCE, Link
from ..database import Shape, Table, among, owner_of

_LINK = Shape(Link)


class Offer(NamedTuple):
    token: str
    parent: int
    source: int
    line: int
    call: str
    at: int | None


class Evidence(Table):
    def add_links(self, links: Iterable[Link]) -> None:
        self._db.each(
            f"""INSERT INTO links ({_LINK.columns}) VALUES ({_LINK.marks})
            ON CONFLICT (child, parent, kind, source, line) DO UPDATE
            SET call = excluded.call, withdrawn = excluded.withdrawn, basis = excluded.basis""",
            map(_LINK.values, links),
        )

    def withdraw_inferred(self, child: int) -> None:
        """Withdraw the child's inferred links, except any that an uploading client inferred."""
        update = """UPDATE links SET withdrawn = 1 WHERE child = ? AND kind = 'inferred' AND withdrawn = 0
            AND NOT EXISTS (SELECT 1 FROM sources s WHERE s.id = links.source AND s.kind = 'statement')"""
        # Few have any, and SQLite writes out its search index before an update that may change several rows.
        if self._db.value("SELECT 1 FROM links WHERE child = ? AND kind = 'inferred' AND withdrawn = 0", child):
            self._db.rows(update, child)

    def has_user_link(self, child: int) -> bool:
        """Whether `kintail link` has set the child's parent, or said that it has none."""
        return bool(self._db.value("SELECT 1 FROM links WHERE child = ? AND kind = 'user' AND withdrawn = 0", child))

    def named_parent(self, child: int) -> int | None:
        """The parent that the child's own header gives."""
        return self._db.value("SELECT parent FROM links WHERE child = ? AND kind = 'header' AND withdrawn = 0", child)

    def withdraw_user_links(self, child: int) -> None:
        """Withdraw what `kintail link` said of the child on this archive."""
        self._db.rows(
            f"UPDATE links SET withdrawn = 1 WHERE child = ? AND kind = 'user' AND source = {NO_SOURCE}", child
        )

    def withdraw_stated(self, source: int) -> None:
        self._db.rows("UPDATE links SET withdrawn = 1 WHERE source = ? AND withdrawn = 0", source)

    def links_of(self, child: int) -> list[Link]:
        query = f"SELECT {_LINK.columns} FROM links WHERE child = ? ORDER BY parent, kind, source, line"
        return _LINK.all(self._db.rows(query, child))

    def underivable(self, sessions: Iterable[int]) -> list[Link]:
        """The links from or to these sessions that no file holds: the user's own, and the launches that were seen."""
        these = among(sessions)
        query = f"""SELECT {_LINK.columns} FROM links WHERE source = {NO_SOURCE} AND kind IN ('user', 'process')
            AND (child IN {these} OR parent IN {these})"""
        return _LINK.all(self._db.rows(query))

    def children_of(self, parent: int) -> list[int]:
        """The sessions that any link, even an overruled one, gives this parent."""
        return self._db.column("SELECT DISTINCT child FROM links WHERE parent = ?", parent)

    def add_offers(self, offers: Iterable[Offer]) -> None:
        rows = ((self._db.key(token), *rest) for token, *rest in offers)
        self._db.each("INSERT INTO offers VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", rows)

    def add_claims(self, claims: Iterable[tuple[str, int]]) -> None:
        rows = ((self._db.key(token), child) for token, child in claims)
        self._db.each("INSERT INTO claims VALUES (?, ?) ON CONFLICT DO NOTHING", rows)

    def matches(self, tokens: Iterable[str]) -> list[tuple[int, Offer]]:
        """Each claimant of each token, with each offer of it by another session."""
        query = f"""SELECT c.child, o.token, o.parent, o.source, o.line, o.call, o.at
            FROM claims c JOIN offers o ON o.token = c.token WHERE c.token = ?1 AND o.parent <> c.child
            AND {owner_of("c.child")} = ?2 AND {owner_of("o.parent")} = ?2"""
        rows = self._db.each(query, ((self._db.key(token), self._db.owner) for token in tokens))
        return [(child, Offer(*offer)) for child, *offer in rows]

    def withdraw(self, parent: int, source: int, before_line: int) -> list[int]:
        """Take back the spawns in lines that turn out to be copies. Returns the children concerned."""
        where = "WHERE source = ? AND line < ? AND parent = ?"
        self._db.rows(f"DELETE FROM offers {where}", source, before_line, parent)
        return self._db.column(f"UPDATE links SET withdrawn = 1 {where} RETURNING child", source, before_line, parent)
