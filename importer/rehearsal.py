"""Run a plugin over the start of a new transcript with no archive, and note all that it says, to be filed later."""

from typing import Any, NamedTuple

from ..model.facts import Facts, Header, Traits
from ..model.session import Ref
from ..vendors import records
from ..vendors.plugin import Plugin, Record
from . import lines

_MOST_LINES = 4096

Said = list[tuple[str, tuple[Any, ...]]]
"""The methods of `Facts` that were called, each with its arguments."""


class Rehearsal(NamedTuple):
    data: bytes
    newlines: int
    header: Header
    said: list[tuple[int, lines.Line, Said]]
    """For each line that is not blank, with its number."""
    traits: dict[Ref, Traits]
    memory: Record

    @property
    def cost(self) -> int:
        return len(self.data) + self.newlines * lines.COST


class _Notes:
    """Stands in for `Facts`."""

    def __init__(self) -> None:
        self.said: Said = []
        self.all_traits: dict[Ref, Traits] = {}
        self._folders: set[str] = set()

    def traits(self, session: Ref) -> Traits:
        return self.all_traits.get(session) or self.all_traits.setdefault(session, Traits())

    def folder(self, path: str) -> None:
        if path not in self._folders:  # Some vendors name it in every record.
            self._folders.add(path)
            self.said.append(("folder", (path,)))

    def __getattr__(self, method: str) -> Any:
        def note(*arguments: Any) -> None:
            self.said.append((method, arguments))

        setattr(self, method, note)
        return note


def rehearse(plugin: Plugin, path: str, data: bytes) -> Rehearsal:
    """The data ends with a newline. Raises at any damage or surprise, which is left to the usual way of reading."""
    opening = (records.whole(line.content or b"") for line in lines.split([data], 0) if line.length)
    header = next(header for record in opening if (header := plugin.judge(path, record, True)))
    notes, memory, said = _Notes(), dict[str, Any](), list[tuple[int, lines.Line, Said]]()
    notes.traits(header.session).verdict = header.verdict
    facts: Facts = notes  # pyright: ignore[reportAssignmentType]
    read = plugin.reader(path, header, memory, facts)
    number = 0
    for number, line in enumerate(lines.split([data], 0)):
        if number > _MOST_LINES:
            raise ValueError("more lines than one step takes")
        if line.length:
            read(records.whole(line.content or b""))
            line.content = None  # It would double what is held.
            said.append((number, line, notes.said))
            notes.said = []
    return Rehearsal(data, number + 1, header, said, notes.all_traits, memory)
