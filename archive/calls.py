"""Tool calls, each paired with its result. The arguments and the output are the texts of two messages."""

from collections.abc import Iterable
from dataclasses import dataclass

import orjson

from ..model.message import ToolKind
from ..model.session import Session
from .database import Row, Shape, Table


@dataclass(slots=True)
class Call:
    message: int
    """The message that makes the call. While that is missing from the archive, its result stands in."""
    session: int
    call: str
    """The vendor's id for it, or empty. Some providers repeat ids, so a result answers the latest call with its id."""
    tool: str | None
    kind: ToolKind
    named_paths: str | None
    """`paths`, as JSON."""
    command: str | None
    started_at: int | None
    result: int | None = None
    """The message that holds its result. None while it is open."""
    ended_at: int | None = None
    failed: bool = False

    @property
    def paths(self) -> list[str]:
        """The files and folders that it names. They are absolute if the session's folder was known."""
        return orjson.loads(self.named_paths) if self.named_paths else []


_CALL = Shape(Call)
_OWN = "FROM calls c JOIN messages m ON m.id = c.message WHERE m.marked + m.outranked = 0"
_LATEST = "SELECT max(message) FROM calls WHERE session = ?1 AND call = ?2 AND (message < ?3 OR result = ?3)"


class Calls(Table):
    def add(self, calls: list[Call]) -> None:
        """A call that is said again takes its new arguments, and keeps its start and any result."""
        for call in calls:
            call.call = self._db.key(call.call)
            if call.result is None and (early := self._take_early_result(call)):
                call.result, call.ended_at, call.failed = early
        self._db.each(
            f"""INSERT INTO calls ({_CALL.columns}) VALUES ({_CALL.marks}) ON CONFLICT (message) DO UPDATE
            SET tool = excluded.tool, kind = excluded.kind, named_paths = excluded.named_paths,
                command = excluded.command, result = coalesce(excluded.result, calls.result),
                ended_at = coalesce(calls.ended_at, excluded.ended_at), failed = calls.failed | excluded.failed""",
            map(_CALL.values, calls),
        )

    def finish(self, outcomes: Iterable[tuple[int, str, int, int | None, int | None, bool]]) -> None:
        """Each is a session, a call's id, a message that comes after the call, its result, its end, and `failed`."""
        rows = [(session, self._db.key(call), *rest) for session, call, *rest in outcomes]
        self._db.each(
            f"""INSERT INTO calls (message, session, call, kind, result, failed) SELECT ?3, ?1, ?2, 'other', ?3, 0
            WHERE ({_LATEST}) IS NULL ON CONFLICT DO NOTHING""",
            ((session, call, result) for session, call, _, result, _, _ in rows if result),
        )
        self._db.each(
            f"""UPDATE calls SET result = coalesce(?4, result), ended_at = coalesce(ended_at, ?5), failed = failed | ?6
            WHERE message = ({_LATEST})""",
            rows,
        )

    def answered_by(self, session: int, call: str | None, result: int) -> Call | None:
        query = f"SELECT {_CALL.columns} FROM calls WHERE message = ({_LATEST})"
        return _CALL.first(self._db.rows(query, session, self._db.key(call or ""), result))

    def open(self, session: int) -> list[Call]:
        """The session's own calls that have no result yet, newest first."""
        query = f"SELECT {_CALL.of('c')} {_OWN} AND c.session = ? AND c.result IS NULL ORDER BY c.message DESC"
        return _CALL.all(self._db.rows(query, session))

    def spawning(self, child: Session) -> Call | None:
        """The call that spawned the session. An orchestrator's own calls are in the record merged into the parent."""
        if not (child.parent and child.spawn_call):
            return None
        names = "SELECT id FROM sessions WHERE id = ?1 UNION SELECT id FROM sessions WHERE merged_into = ?1"
        query = f"""SELECT {_CALL.of("c")} {_OWN} AND c.session IN ({names}) AND c.call = ?2
            ORDER BY c.session <> ?1, c.message"""
        calls = _CALL.all(self._db.rows(query, child.parent, self._db.key(child.spawn_call)))
        earlier = [call for call in calls if (call.started_at or 0) <= (child.started_at or 0)]
        return max(earlier, key=lambda call: call.started_at or 0) if earlier else next(iter(calls), None)

    def failed_count(self, session: int) -> int:
        return self._db.value(f"SELECT count(*) {_OWN} AND c.session = ? AND c.failed = 1", session)

    def _take_early_result(self, call: Call) -> Row | None:
        """A session can go on in a second file, which may be read first."""
        delete = """DELETE FROM calls WHERE session = ? AND call = ? AND message = result AND ended_at >= ?
            RETURNING result, ended_at, failed"""
        return self._db.row(delete, call.session, call.call, call.started_at or 0)
