"""The user's `share` and `unshare` choices, and which of them a server has acknowledged.

The choices are kept in a file outside the archive, so that going back to a backup does not undo them.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from ...model.session import Ref, Session, Visibility
from ..choice_files import ChoiceFile
from ..database import Database, Table, among
from ..facts.sessions import Sessions


@dataclass(frozen=True, slots=True)
class Choice:
    """The visibility that the user chose for one session and what is below it."""

    vendor: str
    name: str
    scope: str
    shared_with: str | None
    """The server that it is shared on. None is an unshare, which holds for every server."""
    at: int

    @property
    def visibility(self) -> Visibility:
        return "team" if self.shared_with else "private"


class Sharing(Table):
    def __init__(self, database: Database, sessions: Sessions) -> None:
        super().__init__(database)
        remedy = "mend it, or remove it and repeat each `kintail unshare`"
        self._file = ChoiceFile(database, "sharing", list[Choice], remedy)
        self._sessions = sessions
        self._found: dict[Choice, int | None] = {}

    def choose(self, sessions: Iterable[Session], shared_with: str | None, at: int) -> None:
        """Record a choice. A share on one server leaves an earlier unshare standing for the others."""
        names = sorted({(session.vendor, session.name, session.scope) for session in sessions})
        kept = [
            choice
            for choice in self._file.load() or ()
            if (choice.vendor, choice.name, choice.scope) not in names or shared_with not in (None, choice.shared_with)
        ]
        self._file.save([*kept, *(Choice(*name, shared_with, at) for name in names)])

    def choices(self, url: str) -> dict[int, Choice]:
        """The latest choice that holds on this server, for each session that has one."""
        holding = (choice for choice in self._file.load() or () if choice.shared_with in (None, url))
        return {session: choice for choice in holding if (session := self._session_of(choice))}

    def sent_roots(self, destination: int, sessions: Iterable[int]) -> list[tuple[int, int | None, bool]]:
        """The root streams in these sessions' families.

        Each has the time of the choice that the server acknowledged, and whether that came with a receipt.
        """
        families = f"""SELECT coalesce(h.root, s.root) FROM sessions s LEFT JOIN sessions h ON h.id = s.merged_into
            WHERE s.id IN {among(sessions)}"""
        members = f"SELECT id FROM sessions WHERE root IN ({families})"
        return self._db.rows(
            f"""SELECT session, chosen_at, choice_receipted FROM deliveries
            WHERE destination = ? AND root = session AND gone = 0
            AND session IN ({members} UNION SELECT id FROM sessions WHERE merged_into IN ({members}))""",
            destination,
        )

    def set_acknowledged(self, destination: int, root: int, chosen_at: int, *, receipted: bool) -> None:
        """Record that the server has the choice. Without a receipt, its restore from a backup would go unnoticed."""
        update = "UPDATE deliveries SET chosen_at = ?, choice_receipted = ? WHERE destination = ? AND session = ?"
        self._db.rows(update, chosen_at, receipted, destination, root)

    def _session_of(self, choice: Choice) -> int | None:
        if not self._found.get(choice):  # An uploader asks before every request.
            self._found[choice] = self._sessions.find(choice.vendor, Ref(choice.name, choice.scope))
        return self._found[choice]
