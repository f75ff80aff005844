"""Which sessions a user asks about. The command line, the pages and MCP all read their filters with `Filter.parse`."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Self, cast, get_args

from . import clock
from .session import LOCAL, ShownState

TEXT_FILTERS = ("vendor", "project", "state", "user", "agent", "branch", "model", "file", "commit", "since", "until")
"""The filters that are given as text, under the names that users know."""
THIS_MACHINE = "(this machine)"
"""The name, among users, of what was captured here. No user can have it."""

_AGE = re.compile(r"(\d{1,5}) ?([mhdw])")
_UNITS = {"m": clock.MINUTE, "h": clock.HOUR, "d": clock.DAY, "w": 7 * clock.DAY}
_DAYS_BACK = {"today": 0, "yesterday": 1}


class FilterError(ValueError):
    """A filter's value makes no sense. The message says what would."""

    def __init__(self, name: str, advice: str) -> None:
        super().__init__(advice)
        self.name = name


@dataclass(frozen=True, slots=True)
class Filter:
    """A session must pass every field that is set. It passes a tuple by matching any of its values."""

    parents: tuple[int, ...] = ()
    roots: bool = False
    vendors: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    """Each is an absolute folder, or else the name of any folder in a session's path."""
    subfolders: bool = True
    """Whether a project takes in those below it. If not, it selects just what its row in `usage` counts."""
    states: tuple[ShownState, ...] = ()
    users: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    branches: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    """Models that the session used. In a sum, only their responses count."""
    files: tuple[str, ...] = ()
    """Files or folders in which the session changed something. Each is an absolute path, or else the end of one."""
    commits: tuple[str, ...] = ()
    since: int | None = None
    until: int | None = None
    """The first moment that is left out."""

    @classmethod
    def parse(
        cls,
        given: Mapping[str, Sequence[str]],
        *,
        parents: Sequence[int] = (),
        roots: bool = False,
        subfolders: bool = True,
    ) -> Self:
        """Make a filter from the values of `TEXT_FILTERS`. Empty ones are ignored, as forms and models send them."""
        texts = {name: tuple(filter(None, given.get(name, ()))) for name in TEXT_FILTERS}
        if not set(texts["state"]) <= set(get_args(ShownState)):
            raise FilterError("state", f"choose from {', '.join(get_args(ShownState))}")
        if not all(re.fullmatch(r"[0-9a-fA-F]{4,64}", text) for text in texts["commit"]):
            raise FilterError("commit", "give a commit's hash, or at least its first four characters")
        since = min((parse_moment(text, "since") for text in texts["since"]), default=None)
        until = max((parse_moment(text, "until", end_of_day=True) for text in texts["until"]), default=None)
        if since is not None and until is not None and until <= since:
            raise FilterError("until", "the end must come after the start")
        return cls(
            parents=tuple(parents),
            roots=roots,
            vendors=texts["vendor"],
            projects=texts["project"],
            subfolders=subfolders or not texts["project"],
            states=cast(tuple[ShownState, ...], texts["state"]),
            users=tuple(LOCAL if user == THIS_MACHINE else user for user in texts["user"]),
            agents=texts["agent"],
            branches=texts["branch"],
            models=texts["model"],
            files=texts["file"],
            commits=tuple(map(str.lower, texts["commit"])),
            since=since,
            until=until,
        )


def parse_moment(text: str, name: str, *, end_of_day: bool = False) -> int:
    """The moment that a date, time or age stands for. A date means its local midnight, or the next one."""
    text = text.strip()
    if text.lower() == "now":
        return clock.now()
    if age := _AGE.fullmatch(text):
        return max(clock.now() - int(age[1]) * _UNITS[age[2]], 0)
    try:
        day = _day(text)
        moment = datetime.combine(day + timedelta(days=end_of_day), time()) if day else datetime.fromisoformat(text)
        # Where the clocks skip midnight, `astimezone` would give an hour of the day before.
        at = clock.from_datetime(moment)
        clock.local_date(at)  # Raises if no calendar has it.
        return at
    except (ValueError, OverflowError):
        forms = "a date as YYYY-MM-DD, a time as YYYY-MM-DDTHH:MM, an age such as 3h or 7d, today, yesterday or now"
        raise FilterError(name, f"give {forms}") from None


def _day(text: str) -> date | None:
    if text.lower() in _DAYS_BACK:
        return clock.local_date(clock.now()) - timedelta(days=_DAYS_BACK[text.lower()])
    with suppress(ValueError):
        return date.fromisoformat(text)
    return None
