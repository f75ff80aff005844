"""Where each of a session's messages stands, worked out without reading any text."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from ...archive import Archive
from ...archive.facts.calls import Pair

Only = Literal["prompts", "edits", "commands", "errors"]


class Outline:
    """A row is one message, or a call with its result. It goes by the id of its first message.

    A program that only ran some steps has no row, as each step has its own. It belongs to the row of the first.
    """

    def __init__(self, archive: Archive, session: int) -> None:
        self._archive, self._session = archive, session
        self.messages = archive.messages.ids(session)
        self.numbers = {message: number for number, message in enumerate(self.messages, 1)}
        self.calls = {pair.message: pair for pair in archive.calls.pairs(session) if pair.message in self.numbers}
        self._programs = dict(_programs_by_first_step(list(self.calls.values())))
        self._row_of = {pair.result: pair.message for pair in self.calls.values()}
        self._row_of |= {message: step for step in self._programs for message in self.program_of(step)}

    def row_of(self, message: int) -> int:
        return self._row_of.get(message, message)

    def program_of(self, row: int) -> list[int]:
        """The call and the result of the program that this row stands for, if it does."""
        program = self._programs.get(row)
        return [m for m in (program.message, program.result) if m and m in self.numbers] if program else []

    def result_of(self, row: int) -> int | None:
        result = self.calls[row].result if row in self.calls else None
        return result if result != row and result in self.numbers else None

    def rows(self, only: Only | None = None, words: Sequence[str] = ()) -> list[int]:
        """The rows in order: all, or those of one sort, and those with a message that holds all the words."""
        rows = [message for message in self.messages if self.row_of(message) == message]
        if only:
            kept = set(map(self.row_of, self._of_sort(only)))
            rows = [row for row in rows if row in kept]
        if words:
            found = set(map(self.row_of, self._archive.search.within(self._session, words)))
            rows = [row for row in rows if row in found]
        return rows

    def _of_sort(self, only: Only) -> Iterable[int]:
        calls = self.calls.values()
        match only:
            case "prompts":
                return self._archive.messages.ids(self._session, "user")
            case "edits":
                return (call.message for call in calls if call.kind == "edit" or call.wrote)
            case "commands":
                return (call.message for call in calls if call.kind == "run")
            case "errors":
                return [*(call.message for call in calls if call.failed), *self._spawning_failures()]

    def _spawning_failures(self) -> Iterable[int]:
        """The calls that started a child which then failed. Such a call may itself have gone well."""
        family = self._archive.listing.members(self._archive.listing.get(self._session).root)
        failed = (member for member in family if member.parent == self._session and member.state == "failed")
        return (call.message for call in map(self._archive.calls.spawning, failed) if call)


def _programs_by_first_step(calls: list[Pair]) -> Iterator[tuple[int, Pair]]:
    """The programs that ended well, and whose steps were all reported while they ran."""
    for index, program in enumerate(calls):
        if program.steps and program.result and not program.failed:
            following = calls[index + 1 : index + program.steps + 2]
            within = [call for call in following if call.message < program.result]
            if len(within) == program.steps and all(call.nested for call in within):
                yield within[0].message, program
