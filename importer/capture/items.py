"""Turn the items that have changed into lines at the end of their source."""

import json
from collections.abc import Iterable

import orjson

from ...archive import Archive
from ...archive.items import Seen
from ...discovery.files import Found
from ...model import clock, places
from ...model.digest import digest
from ...model.source import Source, Stage
from ...vendors import records
from ...vendors.stores import Item
from ..derive.deriver import STEP, Deriver
from ..queue import Steps
from .file import catch_up

_ITEM_COST = 512  # Looking at an item that has not changed costs about as much as this many bytes.


class Appending:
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
            data = b"".join(line for line, _ in changed)
            self._archive.chunks.append(source.id, source.size, data)
            # The file's own time is that of the latest change to any of its sessions.
            written = min(self._found.status.st_mtime_ns // 1_000_000, clock.now())
            source.modified_at = max(source.modified_at, *(min(at or written, written) for _, at in changed))
            source.size = source.whole = source.size + len(data)
            self._deriver.advance(source)
            self._archive.sources.save(source)
            yield from catch_up(self._archive, self._deriver, source.id)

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
        now = Seen(digest(row if item.essence is None else _as_json(item.essence)), self._stage(item, before), item.at)
        if before and before.digest == now.digest and now.stage in (before.stage, "amended", "draft"):
            return None
        self._archive.items.save(source.id, key, now)
        if before and before.digest == now.digest and before.stage == "abandoned":
            return None  # It has become final unchanged, and so was already sent as it is.
        place = orjson.dumps({"table": item.table, "key": item.key, "stage": now.stage})
        return b'%b,"row":%b}\n' % (place[:-1], row)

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


def as_parsed(item: Item) -> records.Parsed:
    """As a plugin would get it, were it archived."""
    stage: Stage = "final" if item.final else "draft"
    return records.parse(_as_json({"table": item.table, "key": item.key, "stage": stage, "row": item.row}))


def _as_json(value: object) -> bytes:
    try:
        return orjson.dumps(value, default=bytes.hex)
    except orjson.JSONEncodeError:  # Nested more deeply than orjson writes, though not than it reads.
        return json.dumps(value, default=bytes.hex).encode()
