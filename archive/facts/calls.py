"""Tool calls, each paired with its result. The arguments and the output are the texts of two messages."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from ...model.message import Commit, ToolKind
from ...model.session import Session
from ..database import Row, Shape, Table, among, owner_of
from ..lineage.launches import LONGEST_OPEN


class Outcome(NamedTuple):
    """A call's result, or the word that it failed."""

    session: int
    call: str
    after: int
    """A message that comes after the call."""
    result: int | None
    ended_at: int | None
    failed: bool
    written: str | None = None
    commits: str | None = None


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
    written: str | None = None
    """`ShellOutcome.written`, as JSON."""
    commits: str | None = None
    """`ShellOutcome.commits`, as JSON."""
    steps: int = 0
    nested: bool = False
    """Both as in `Action`."""

    @property
    def paths(self) -> list[str]:
        """The files and folders that it names. They are absolute if the session's folder was known."""
        return orjson.loads(self.named_paths) if self.named_paths else []

    @property
    def changed_paths(self) -> list[str]:
        """For a call that `Changes` gives, the files that it changed."""
        return list(orjson.loads(self.written).values()) if self.written else self.paths

    @property
    def made_commits(self) -> list[Commit]:
        return [Commit(*commit) for commit in orjson.loads(self.commits or "[]")]

    def finish(self, result: int | None, outcome: Outcome) -> None:
        self.result, self.ended_at = result or self.result, self.ended_at or outcome.ended_at
        self.written, self.commits = outcome.written or self.written, outcome.commits or self.commits
        self.failed = self.failed or outcome.failed


class Pair(NamedTuple):
    """A call and its result, with only the fields that laying out a conversation needs."""

    message: int
    result: int | None
    kind: ToolKind
    failed: bool
    wrote: bool
    """It is a command that wrote a file."""
    steps: int
    nested: bool


CALL = Shape(Call)
_OWN = "FROM calls c JOIN messages m ON m.id = c.message WHERE m.marked + m.outranked = 0"
_LATEST = "SELECT max(message) FROM calls WHERE session = ?1 AND call = ?2 AND (message < ?3 OR result = ?3)"

# The session `s` has no parent, and all of it took place during the shell call `c`. A start may be in whole seconds.
_ENCLOSES = f"""s.linked_parent IS NULL AND c.command IS NOT NULL AND c.session <> s.id
    AND c.started_at BETWEEN s.began - {LONGEST_OPEN} AND s.began + 999 AND c.ended_at >= s.updated_at
    AND (c.started_at <= s.began OR s.began = c.started_at / 1000 * 1000) AND {owner_of("c.session")} = s.owner
    AND EXISTS (SELECT 1 FROM messages m WHERE m.id = c.message AND m.marked + m.outranked = 0)"""


class Calls(Table):
    def add(self, calls: list[Call]) -> None:
        """Store the calls. One that is said again takes its new arguments, and keeps its start and any result."""
        for call in calls:
            call.call = self._db.key(call.call)
            if call.result is None and (early := self._take_early_result(call)):
                call.result, call.ended_at, call.failed = early
        self._db.each(
            f"""INSERT INTO calls ({CALL.columns}) VALUES ({CALL.marks}) ON CONFLICT (message) DO UPDATE
            SET tool = excluded.tool, kind = excluded.kind, named_paths = excluded.named_paths,
                command = excluded.command, result = coalesce(excluded.result, calls.result),
                ended_at = coalesce(calls.ended_at, excluded.ended_at), failed = calls.failed | excluded.failed,
                written = coalesce(excluded.written, calls.written),
                commits = coalesce(excluded.commits, calls.commits)""",
            map(CALL.values, calls),
        )

    def finish(self, outcomes: Iterable[Outcome]) -> None:
        """Record the outcomes of calls that are stored already, or whose own message is missing."""
        rows = [outcome._replace(call=self._db.key(outcome.call)) for outcome in outcomes]
        self._db.each(
            f"""INSERT INTO calls (message, session, call, kind, result, failed) SELECT ?3, ?1, ?2, 'other', ?3, 0
            WHERE ({_LATEST}) IS NULL ON CONFLICT DO NOTHING""",
            ((row.session, row.call, row.result) for row in rows if row.result),
        )
        self._db.each(
            f"""UPDATE calls SET result = coalesce(?4, result), ended_at = coalesce(ended_at, ?5), failed = failed | ?6,
                written = coalesce(?7, written), commits = coalesce(?8, commits)
            WHERE message = ({_LATEST})""",
            rows,
        )

    def answered_by(self, session: int, call: str | None, result: int) -> Call | None:
        query = f"SELECT {CALL.columns} FROM calls WHERE message = ({_LATEST})"
        return CALL.first(self._db.rows(query, session, self._db.key(call or ""), result))

    def pairs(self, session: int) -> list[Pair]:
        """All the session's calls, with those that it inherited, in order."""
        query = """SELECT message, result, kind, failed = 1, written IS NOT NULL, steps, nested = 1 FROM calls
            WHERE session = ? ORDER BY message"""
        return [Pair(*row) for row in self._db.rows(query, session)]

    def own(self, session: int) -> list[Call]:
        """The session's calls that it did not inherit, in order."""
        return CALL.all(self._db.rows(f"SELECT {CALL.of('c')} {_OWN} AND c.session = ? ORDER BY c.message", session))

    def open(self, session: int) -> list[Call]:
        """The session's own calls that have no result yet, newest first."""
        query = f"SELECT {CALL.of('c')} {_OWN} AND c.session = ? AND c.result IS NULL ORDER BY c.message DESC"
        return CALL.all(self._db.rows(query, session))

    def underway(self, session: int) -> list[Call]:
        """Those of `open` that no later prompt has left behind, as happens to the calls of a turn that was killed."""
        if not (calls := self.open(session)):
            return []
        query = "SELECT max(id) FROM messages WHERE session = ? AND id > ? AND role = 'user'"
        prompt = self._db.value(query, session, calls[-1].message) or 0
        return [call for call in calls if call.message > prompt]

    def enclosing(self, session: int) -> list[Call]:
        """The other sessions' shell calls during which this one began and last wrote. Empty if it has a parent."""
        query = f"SELECT {CALL.of('c')} FROM sessions s CROSS JOIN calls c WHERE s.id = ? AND {_ENCLOSES}"
        return CALL.all(self._db.rows(query, session))

    def enclosing_others(self, makers: Collection[int]) -> list[Call]:
        """The calls of these sessions that `enclosing` gives for any other."""
        these = among(makers)
        query = f"""SELECT DISTINCT {CALL.of("c")} FROM sessions s CROSS JOIN calls c
            WHERE s.owner = ? AND s.id NOT IN {these} AND +c.session IN {these} AND {_ENCLOSES}"""
        return CALL.all(self._db.rows(query, self._db.owner))

    def latest(self, session: int, limit: int) -> list[Call]:
        """The session's own last calls, newest first."""
        query = f"SELECT {CALL.of('c')} {_OWN} AND c.session = ? ORDER BY c.message DESC LIMIT ?"
        return CALL.all(self._db.rows(query, session, limit))

    def spawning(self, child: Session) -> Call | None:
        """The call that spawned the session. An orchestrator's own calls are in the record merged into the parent."""
        if not (child.parent and child.spawn_call):
            return None
        names = "SELECT id FROM sessions WHERE id = ?1 UNION SELECT id FROM sessions WHERE merged_into = ?1"
        query = f"""SELECT {CALL.of("c")} {_OWN} AND c.session IN ({names}) AND c.call = ?2
            ORDER BY c.session <> ?1, c.message"""
        calls = CALL.all(self._db.rows(query, child.parent, self._db.key(child.spawn_call)))
        earlier = [call for call in calls if (call.started_at or 0) <= (child.started_at or 0)]
        return max(earlier, key=lambda call: call.started_at or 0) if earlier else next(iter(calls), None)

    def looking_at(self, path: str, before: Call) -> list[Call]:
        """The earlier calls in the same session that read the file or name it in a command, newest first."""
        name = path.rpartition("/")[2]
        query = f"""SELECT {CALL.columns} FROM calls WHERE session = ?1 AND message < ?2 AND result IS NOT NULL
            AND failed = 0 AND written IS NULL AND kind IN ('read', 'run')
            AND replace(coalesce(named_paths, command), ?3, '') <> coalesce(named_paths, command)
            ORDER BY message DESC"""
        calls = CALL.all(self._db.rows(query, before.session, before.message, name))
        return [call for call in calls if call.kind == "run" or path in call.paths]

    def failed_count(self, session: int) -> int:
        return self._db.value(f"SELECT count(*) {_OWN} AND c.session = ? AND c.failed = 1", session)

    def _take_early_result(self, call: Call) -> Row | None:
        """Remove and return a result that was stored before its call, as when a later file was read first."""
        delete = """DELETE FROM calls WHERE session = ? AND call = ? AND message = result AND ended_at >= ?
            RETURNING result, ended_at, failed"""
        return self._db.row(delete, call.session, call.call, call.started_at or 0)
