"""Turn the items that have changed into lines at the end of their source."""

import json
from collections.abc import Iterable, Iterator

import orjson

from ...archive import Archive
from ...archive.raw.items import Seen
from ...discovery.files import Found
from ...model import clock, places
from ...model.digest import digest
from ...model.source import Source, Stage
from ...vendors.stores import Item
from .. import lines
from ..derive.deriver import Deriver
from ..lines import STEP
from ..queue import Steps
from ..sources import append

_ITEM_COST = 512  # Looking at an item that has not changed costs about as much as this many bytes.


class ItemWriter:
    def __init__(self, archive: Archive, deriver: Deriver, found: Found, name: str, *, newcomer: bool) -> None:
        """A `newcomer` may be an old copy of a file that was read before, and must not turn any item back."""
        self.due: int | None = None
        """When the oldest draft will count as abandoned."""
        self._archive = archive
        self._deriver = deriver
        self._found = found
        self._name = name
        self._newcomer = newcomer

    def run(self, items: Iterable[Item]) -> Steps:
        held: list[tuple[Item, bytes]] = []
        size = 0
        for item in items:
            held.append((item, _as_json(item.row)))
            size += len(held[-1][1]) + _ITEM_COST
            if size >= STEP:
                yield from self._append(held)
                held, size = [], 0
                yield
        yield from self._append(held)

    def _append(self, held: list[tuple[Item, bytes]]) -> Steps:
        if not held:
            return
        source = self._source()
        changed = [(line, item.at) for item, row in held if (line := self._line(source, item, row))]
        self._deriver.work += sum(len(row) // 2 + _ITEM_COST for _, row in held)
        if changed:
            # The file's own time is that of the latest change to any of its sessions.
            written = min(clock.modified_at(self._found.status), clock.now())
            modified_at = max(source.modified_at, *(min(at or written, written) for _, at in changed))
            append(self._archive, source, b"".join(line for line, _ in changed), modified_at)
        # The database's other sessions wait their turn, so nothing could go on while a worker parsed this one.
        yield from self._deriver.catch_up(source.id, use_workers=False)

    def _source(self) -> Source:
        found, sources = self._found, self._archive.sources
        return sources.itemized(found.vendor, self._name) or sources.create(
            found.vendor, self._name, found.claimed.kind, places.printable(found.root.path), found.relative, None, True
        )

    def _line(self, source: Source, item: Item, row: bytes) -> bytes | None:
        key = digest(f"{item.table} {item.key}".encode())
        before = self._archive.items.seen(source.id, key)
        if before and self._newcomer and item.at is not None and item.at < (before.at or 0):
            return None
        now = Seen(
            digest(row if item.compare_by is None else _as_json(item.compare_by)), self._stage(item, before), item.at
        )
        if before and before.digest == now.digest and now.stage in (before.stage, "amended", "draft"):
            return None
        self._archive.items.save(source.id, key, now)
        if before and before.digest == now.digest and before.stage == "abandoned":
            return None  # It has become final unchanged, and so was already sent as it is.
        return _line_of(item, now.stage, row)

    def _stage(self, item: Item, before: Seen | None) -> Stage:
        if before and before.stage in ("final", "amended"):
            return "amended"
        if item.final:
            return "final"
        abandoned_at = min(item.at or clock.now(), clock.now()) + clock.HOUR
        if abandoned_at <= clock.now():
            return "abandoned"
        self.due = min(self.due or abandoned_at, abandoned_at)
        return "draft"


def as_lines(items: Iterable[Item]) -> Iterator[lines.Line]:
    """The lines that the items would be archived as."""
    return lines.split(as_bytes(items), 0)


def as_bytes(items: Iterable[Item], unfinished: Stage = "draft") -> Iterator[bytes]:
    """Each item as it would first be archived. `unfinished` is the stage of those that are not final."""
    return (_line_of(item, "final" if item.final else unfinished, _as_json(item.row)) for item in items)


def _line_of(item: Item, stage: Stage, row: bytes) -> bytes:
    place = orjson.dumps({"table": item.table, "key": item.key, "stage": stage})
    return b'%b,"row":%b}\n' % (place[:-1], row)


def _as_json(value: object) -> bytes:
    try:
        return orjson.dumps(value, default=bytes.hex)
    except orjson.JSONEncodeError:  # Nested more deeply than orjson writes, though not than it reads.
        return json.dumps(value, default=bytes.hex).encode()
