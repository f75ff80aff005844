"""Find or create the source that a stream's lines are stored in."""

from collections.abc import Iterator
from dataclasses import replace

import orjson

from ..archive import Archive
from ..archive.serving.inbox import Cursor, Upload
from ..importer.derive.given import Given
from ..model.digest import digest
from ..model.source import Source
from ..model.wire import Name, SentSource, dashed
from ..vendors import PLUGINS
from ..vendors.capabilities import Located, WireStream
from . import overlap
from .deletion import admitted
from .overlap import Overlap
from .requests import Address

UPLOAD_ROOT = "upload:"
"""Stands for the root folder of a source that no client has described."""

_HEAD = 1024  # Bytes of the first line that a source's head is a digest of.


class StreamSources:
    """The sources of one stream, for the length of one request."""

    def __init__(self, archive: Archive, upload: Upload, address: Address) -> None:
        self.copied = 0
        """The bytes that `place` has copied into new sources. They count against the user's quota."""
        self._archive = archive
        self._upload = upload
        self._address = address

    def place(self, batch: list[bytes], sent: SentSource, cursor: Cursor | None) -> Overlap:
        """The stored source that a sender's batch belongs to. A file that agrees with none begins another."""
        archive = self._archive
        current, position = (archive.sources.get(cursor.source), cursor.position) if cursor else (None, 0)
        if sent.itemized:
            return overlap.in_items(archive, batch, current or self.described(_as_items(sent), batch[0]), position)
        if found := overlap.in_file(archive, batch, current, position, self._copies_of(sent)):
            return found
        source = self._create_described(sent, current.head if current and position else _head(batch[0]))
        for piece in archive.chunks.read(current.id, 0, position) if current else ():
            archive.chunks.append(source.id, source.size, piece)
            source.size += len(piece)
        self.copied += source.size
        return Overlap(source, source.size, batch)

    def described(self, sent: SentSource, first_line: bytes) -> Source:
        """The source that a kintail client describes."""
        known = self._archive.inbox.source(self._upload.id, key_of(sent))
        return self._archive.sources.get(known) if known else self._create_described(sent, _head(first_line))

    def plain(self, vendor: str | None, first_line: bytes) -> Source:
        """The source for a client of the common wire, which describes none. The vendor's plugin gives it a path."""
        vendor = vendor or next((p.name for p in PLUGINS.values() if not p.wire_format.named_in_batches), "unnamed")
        key = digest(vendor.encode())
        if known := self._archive.inbox.source(self._upload.id, key):
            return self._archive.sources.get(known)
        root, agent = map(dashed, self._address)
        stream = WireStream(root, agent or None, self._upload.path or "", self._upload.born)
        path, header = PLUGINS[vendor].locate(stream) if vendor in PLUGINS else Located(f"{agent or root}.jsonl")
        given = None
        if header:
            name, under = Name(vendor, *header.session[:2]), Name(vendor, root) if agent else None
            given = Given(name, name, header.verdict, header.continues, header.born, under=under)
        return self._create(key, vendor, path, UPLOAD_ROOT, path, _head(first_line), given)

    def _copies_of(self, sent: SentSource) -> Iterator[Source]:
        """The stream's sources that may hold the same file."""
        archive, upload = self._archive, self._upload.id
        items = archive.inbox.source(upload, key_of(_as_items(sent)))
        for source in map(archive.sources.get, archive.inbox.sources(upload)):
            is_named = source.name == archive.database.key(sent.name.lstrip("/")) or source.root == UPLOAD_ROOT
            if is_named and source.vendor == sent.session.vendor and source.id != items:
                yield source

    def _create_described(self, sent: SentSource, head: int | None) -> Source:
        admitted(self._archive, sent.session)
        key = key_of(sent)
        while self._archive.inbox.source(self._upload.id, key):  # Another sender's file of that name says otherwise.
            key = digest(b"%d" % key)
        given = Given(sent.session, sent.header, sent.verdict, sent.continues, sent.born, stated=True)
        return self._create(key, sent.session.vendor, sent.name, sent.root, sent.path, head, given)

    def _create(
        self, key: int, vendor: str, name: str, root: str, path: str, head: int | None, given: Given | None
    ) -> Source:
        # Only the name of a source of metadata begins with a slash.
        source = self._archive.sources.create(vendor, name.lstrip("/"), "transcript", root, path, head)
        source.given = orjson.dumps(given).decode() if given else None
        self._archive.inbox.add_source(self._upload.id, key, source.id)
        return source


def key_of(sent: SentSource) -> int:
    """What tells one of a client's sources from its others."""
    return digest(orjson.dumps([sent.session, sent.name, sent.generation, sent.itemized, sent.shift]))


def _head(first_line: bytes) -> int:
    return digest(first_line[:_HEAD])


def _as_items(sent: SentSource) -> SentSource:
    """The one source that holds the rows or items of this name, whoever sends them."""
    return replace(sent, itemized=True, generation=1, shift=0)
