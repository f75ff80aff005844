"""A filter as SQL. Every listing, search and sum chooses its sessions through this."""

from collections.abc import Sequence
from typing import Any

from ...model import clock
from ...model.filter import Filter
from ...model.session import ShownState
from ..database import Fragment, among, larger, marks_for
from .changes import Changes
from .projects import Projects
from .viewers import ViewedTable, seen_by

_LAST_SIGN_OF_LIFE = larger("s.alive_at", "s.active_at")
STATE = f"CASE WHEN s.state = 'running' AND {_LAST_SIGN_OF_LIFE} <= ? THEN 'unfinished' ELSE s.state END"
"""The state of the session `s`, as users see it. Its one value is `idle_before()`."""
LATEST_FIRST = "s.active_at DESC NULLS LAST, s.label, s.owner"


def idle_before() -> int:
    return clock.now() - clock.HOUR


class FilteredTable(ViewedTable):
    """Queries that take a filter."""

    def _conditions(self, wanted: Filter) -> Fragment:
        """The condition that the session `s` is listed, may be seen by the viewer, and passes the filter."""
        clauses = [Fragment("s.listed = 1"), seen_by(self._viewer)]
        columns = {
            "s.owner": wanted.users,
            "s.parent": wanted.parents,
            "s.vendor": wanted.vendors,
            "s.agent": wanted.agents,
            "s.branch": wanted.branches,
        }
        clauses += [any_of(column, values) for column, values in columns.items() if values]
        if wanted.roots:
            clauses.append(Fragment("s.parent IS NULL"))
        if wanted.states:
            clauses.append(_in_state(wanted.states))
        if wanted.models:
            clauses.append(_used(wanted.models))
        if wanted.since is not None:
            clauses.append(Fragment("s.active_at >= ?", [wanted.since]))
        if wanted.until is not None:
            clauses.append(Fragment("coalesce(s.started_at, s.active_at) < ?", [wanted.until]))
        if wanted.projects:
            inside = Projects(self._db, self._viewer).sessions_in(wanted.projects, subfolders=wanted.subfolders)
            clauses.append(Fragment(f"s.id IN {among(inside)}"))
        changes = Changes(self._db, self._viewer)
        if wanted.files:
            clauses.append(Fragment(f"s.id IN {among(changes.sessions_that_changed(wanted.files))}"))
        if wanted.commits:
            clauses.append(Fragment(f"s.id IN {among(changes.sessions_that_committed(wanted.commits))}"))
        return Fragment(" AND ".join(sql for sql, _ in clauses), [value for _, values in clauses for value in values])


def _in_state(states: Sequence[ShownState]) -> Fragment:
    """The condition that a session is in any of the states. One that waits for a person is `running` too."""
    sql, values = any_of(STATE, states).sql, [idle_before(), *states]
    if "waiting" not in states:
        return Fragment(sql, values)
    return Fragment(f"({sql} OR (s.waiting_for IS NOT NULL AND {STATE} = 'running'))", [*values, idle_before()])


def _used(models: Sequence[str]) -> Fragment:
    own = "SELECT 1 FROM responses u WHERE u.session = s.id AND u.marked + u.outranked = 0"
    sql = f"({any_of('s.model', models).sql} OR EXISTS ({own} AND {any_of('u.model', models).sql}))"
    return Fragment(sql, [*models, *models])


def any_of(column: str, values: Sequence[Any]) -> Fragment:
    return Fragment(f"{column} IN ({marks_for(values)})", values)
