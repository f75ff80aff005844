"""Choose, among the archived generations of a file, those that a restore or a raw export gives."""

from collections.abc import Container, Iterator, Sequence
from contextlib import suppress

from ...archive import Archive
from ...model.session import Session
from ...model.source import Source
from ...model.traits import Traits
from ...vendors import PLUGINS, records
from ...vendors.plugin import Plugin
from ...vendors.records import Record
from .. import lines


def current_form(archive: Archive, generations: Sequence[Source], own_roots: Container[str]) -> list[Source]:
    """The generations that, joined, make the file as its program now expects it. Usually that is the newest alone."""
    if len(generations) == 1:
        return list(generations)
    if generations[0].kind != "transcript":
        return [max(generations, key=lambda source: (source.root in own_roots, source.modified_at, source.generation))]

    def age(source: Source) -> tuple[int, bool, int, int]:
        """A copy's file time says only when it was made, so the time of the last record comes first."""
        last_record = _traits(archive, source).updated_at
        return last_record or source.modified_at, source.root in own_roots, source.modified_at, source.generation

    readable = [source for source in generations if source.session or any(_records(archive, source))]
    candidates: list[Source] = []
    for source in sorted(readable or generations, key=lambda source: (source.size, source.generation), reverse=True):
        if not any(_is_start_of(archive, source, longer) for longer in candidates):
            candidates.append(source)
    *older, newest = sorted(candidates, key=age)
    if not (older and (plugin := PLUGINS.get(newest.vendor))):
        return [newest]
    # A file that is deleted under a running agent comes back with only the later lines. A rewrite repeats some.
    parts, held = [newest], _message_keys(archive, plugin, newest)
    for source in reversed(older):
        if plugin.restates and _restates(_traits(archive, parts[0]), _traits(archive, source)):
            break
        if held.isdisjoint(keys := _message_keys(archive, plugin, source)):
            parts.insert(0, source)
            held |= keys
        elif not any(part.session for part in parts):  # Those later lines have no header, and this one has them too.
            parts, held = [source], keys
    return parts


def raw_sources(archive: Archive, session: Session, all_generations: bool = False) -> list[Source]:
    """The transcripts that hold the session, in order. Of a file that was restated, only the newest form."""
    sources = archive.sources.holding(session.id)
    if all_generations:
        return sources
    sources = [source for source in sources if not any(_was_captured_again(archive, source, s) for s in sources)]
    if session.vendor not in PLUGINS or not PLUGINS[session.vendor].restates:
        return sources
    newest = {source.name: source for source in sorted(sources, key=lambda s: (s.modified_at, s.generation))}
    # A restatement has another header. With the same one, the file was only cut short, and its old lines still count.
    return [source for source in sources if newest[source.name].head == source.head]


def joined(archive: Archive, parts: Sequence[Source]) -> Iterator[bytes]:
    """The bytes of the sources, one after another. A last line that lacks its newline does not run into the next."""
    piece = b"\n"
    for source in parts:
        if not piece.endswith(b"\n"):
            yield b"\n"
        for piece in archive.chunks.read(source.id, 0, source.size):
            yield piece


def _was_captured_again(archive: Archive, source: Source, later: Source) -> bool:
    """Whether `later` repeats all of the source, as it does when capture met damage and archived the file afresh."""
    same_start = (later.name, later.head) == (source.name, source.head)
    if not same_start or later.generation <= source.generation or later.size < source.size:
        return False
    is_whole = not any(archive.chunks.losses(source.id, source.size))
    return is_whole and archive.chunks.agree(source.id, later.id, source.size)


def _is_start_of(archive: Archive, source: Source, longer: Source) -> bool:
    """Whether `longer` begins with all the finished lines of `source`, as it does if that is a stale copy."""
    return source.head == longer.head and archive.chunks.agree(source.id, longer.id, source.line_start)


def _restates(newer: Traits, older: Traits) -> bool:
    """Whether one generation tells the other's history again, though perhaps under other message ids."""
    begins_within = newer.began is not None and older.updated_at is not None and newer.began < older.updated_at
    return begins_within or (newer.prompt is not None and newer.prompt == older.prompt)


def _traits(archive: Archive, source: Source) -> Traits:
    stored = archive.sessions.traits(source.session, source.id) if source.session else None
    return Traits.from_json(stored)


def _message_keys(archive: Archive, plugin: Plugin, source: Source) -> set[str]:
    keys: set[str] = set()
    for record in _records(archive, source):
        with suppress(Exception):  # A record that the plugin fails on is counted as damaged where it is derived.
            keys.update(message.key for message in plugin.messages(record))
    return keys


def _records(archive: Archive, source: Source) -> Iterator[Record]:
    for line in lines.archived(archive, source):
        yield from records.parse(line.content).records if line.length else ()
