"""Run a plugin over the start of a new transcript with no archive, and note all that it says, to be filed later."""

import zlib
from typing import Any, NamedTuple

from ..model.facts import Facts, Header, Traits
from ..model.session import Ref
from ..vendors import records
from ..vendors.plugin import Plugin, Record
from . import lines

Said = list[tuple[str, tuple[Any, ...]]]
"""The methods of `Facts` that were called, each with its arguments."""


class Rehearsal(NamedTuple):
    size: int
    newlines: int
    checksum: int
    header: Header
    said: list[Said]
    """For each line that is not blank."""
    traits: dict[Ref, Traits]
    memory: Record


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
    """Raises at any damage or surprise, which is left to the usual way of reading."""
    parsed = [records.whole(line.content or b"") for line in lines.split([data], 0) if line.length]
    header = next(header for record in parsed if (header := plugin.judge(path, record, True)))
    notes, memory, said = _Notes(), dict[str, Any](), list[Said]()
    notes.traits(header.session).verdict = header.verdict
    facts: Facts = notes  # pyright: ignore[reportAssignmentType]
    read = plugin.reader(path, header, memory, facts)
    for record in parsed:
        read(record)
        said.append(notes.said)
        notes.said = []
    return Rehearsal(len(data), data.count(b"\n"), zlib.crc32(data), header, said, notes.all_traits, memory)
