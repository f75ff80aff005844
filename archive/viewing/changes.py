"""The calls that changed files or made commits. A failed edit changed nothing, and nor did a copy of another's call."""

from collections.abc import Iterable, Sequence

import orjson

from ...model import project
from ..database import among
from ..facts.calls import CALL, Call
from .viewers import ViewedTable, seen_by

_FROM = """FROM calls c CROSS JOIN messages m CROSS JOIN sessions s
    WHERE m.id = c.message AND s.id = c.session AND m.marked + m.outranked = 0 AND s.listed = 1"""
_CHANGED = "CASE WHEN c.kind = 'edit' AND c.failed = 0 AND c.result IS NOT NULL THEN c.named_paths ELSE c.written END"


class Changes(ViewedTable):
    def of_sessions(self, sessions: Iterable[int]) -> list[Call]:
        return self._select(f"c.session IN {among(sessions)} AND coalesce({_CHANGED}, c.commits) IS NOT NULL")

    def unanswered_edits(self, sessions: Iterable[int]) -> list[Call]:
        return self._select(f"c.session IN {among(sessions)} AND c.kind = 'edit' AND c.failed = 0 AND c.result IS NULL")

    def naming(self, part: str) -> list[Call]:
        """The calls that changed a file whose path may hold this text. The caller checks `changed_paths`."""
        return self._select(f"replace({_CHANGED}, ?, '') <> {_CHANGED}", orjson.dumps(part).decode()[1:-1])

    def sessions_that_changed(self, wanted: Sequence[str]) -> set[int]:
        """The sessions that changed these files or folders.

        Each is an absolute path, or else the end of one. A worktree's file counts as its repository's.
        """
        return {
            call.session
            for each in wanted
            for call in self.naming(each.rstrip("/").rpartition("/")[2] or "/")
            if any(_is_at(path, each) for path in call.changed_paths)
        }

    def sessions_that_committed(self, hashes: Sequence[str]) -> set[int]:
        """The sessions that made these commits. Git prints short hashes, so either may be the start of the other."""
        return {
            call.session
            for call in self._select("c.commits IS NOT NULL")
            for commit in call.made_commits
            if any(commit.hash.startswith(given) or given.startswith(commit.hash) for given in hashes)
        }

    def _select(self, where: str, *values: object) -> list[Call]:
        """The calls that meet the condition, in the order in which they were made."""
        seen, viewer = seen_by(self._viewer)
        query = f"SELECT {CALL.of('c')} {_FROM} AND {seen} AND {where} ORDER BY c.started_at NULLS FIRST, c.message"
        return CALL.all(self._db.rows(query, *viewer, *values))


def _is_at(path: str, wanted: str) -> bool:
    if project.is_absolute(wanted):
        return any(project.is_within(each, wanted) for each in (path, project.out_of_worktrees(path)))
    return f"/{wanted.strip('/')}/" in f"/{path}/"
