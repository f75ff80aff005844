"""Tool calls, each paired with its result. The arguments and the output are the texts of two messages."""

from collections.abc import Iterable
from dataclasses import dataclass

import orjson

from ..model.message import ToolKind
from ..model.session import Session
from .database import Shape, Table


@dataclass(slots=True)
class Call:
    message: int
    """The message that makes the call."""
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
_LATEST = "SELECT max(message) FROM calls WHERE session = ? AND call = ? AND message < ?"


class Calls(Table):
    def add(self, calls: list[Call]) -> None:
        """A call that is said again takes its new arguments, and keeps its start and any result."""
        for call in calls:
            call.call = self._db.key(call.call)
        self._db.each(
            f"""INSERT INTO calls ({_CALL.columns}) VALUES ({_CALL.marks}) ON CONFLICT (message) DO UPDATE
            SET tool = excluded.tool, kind = excluded.kind, named_paths = excluded.named_paths,
                command = excluded.command, result = coalesce(excluded.result, calls.result),
                ended_at = coalesce(calls.ended_at, excluded.ended_at), failed = calls.failed | excluded.failed""",
            map(_CALL.values, calls),
        )

    def finish(self, outcomes: Iterable[tuple[int, str, int, int | None, int | None, bool]]) -> None:
        """Each is a session, a call's id, a message that comes after the call, its result, its end, and `failed`."""
        self._db.each(
            f"""UPDATE calls SET result = coalesce(?, result), ended_at = coalesce(ended_at, ?), failed = failed | ?
            WHERE message = ({_LATEST})""",
            ((*outcome, session, self._db.key(call), after) for session, call, after, *outcome in outcomes),
        )

    def made_by(self, message: int) -> Call | None:
        return _CALL.first(self._db.rows(f"SELECT {_CALL.columns} FROM calls WHERE message = ?", message))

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
