"""Write a family's files back, as their program wrote them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from ...archive import Archive
from ...model import places
from ...model.saving import save_new
from ...model.session import Session
from ...model.source import Source
from ...vendors import PLUGINS, records
from .. import lines
from .belongings import sources_of, with_descendants


@dataclass(slots=True)
class Restoration:
    written: list[str] = field(default_factory=list[str])
    existing: list[str] = field(default_factory=list[str])
    """Left as they are."""
    problems: list[str] = field(default_factory=list[str])


def restore(archive: Archive, session: Session, folder: str | None) -> Restoration:
    """Each file goes under the root where it was found, or under `folder` in that root's place."""
    result = Restoration()
    for source in _newest_files(archive, session, result.problems):
        if source.itemized:
            result.problems.append(
                f"{source.name} was made from the rows or items of {source.location}, and cannot be restored; "
                "`kintail export --format raw` gives them"
            )
        elif folder is None and source.owner:
            result.problems.append(f"{source.path} is from another machine; name a folder with --to")
        else:
            _write(archive, source, folder or source.root, result)
    return result


def _newest_files(archive: Archive, session: Session, problems: list[str]) -> list[Source]:
    newest: dict[tuple[str, str], Source] = {}
    families, waiting = {session.root}, [session.root]
    while waiting:
        members = with_descendants(archive, [waiting.pop()], inferred=True)
        for source, owner in sorted(sources_of(archive, members), key=lambda pair: _age(pair[0])):
            if source.kind == "statement":  # A server made it from a client's word, so it was never a file.
                continue
            if source.itemized and members[owner].merged_into:  # Its agent resumes from the transcript alone.
                continue
            # A file that was moved and then rewritten is one file; a child that goes on in another folder is two.
            plugin = PLUGINS.get(source.vendor)
            host = plugin and plugin.belongs_to(source.path)
            newest[source.vendor, f"{owner} {host} {source.name}"] = source
            for name, origin in _needed(archive, source):
                if origin is None or not origin.listed:
                    problems.append(f"{source.path} points at the history of {name}, which is not in the archive")
                elif origin.root not in families:
                    families.add(origin.root)
                    waiting.append(origin.root)
    return list(newest.values())


def _age(source: Source) -> tuple[int, int]:
    return source.modified_at, source.generation


def _needed(archive: Archive, source: Source) -> Iterator[tuple[str, Session | None]]:
    if source.kind != "transcript" or source.itemized or source.vendor not in PLUGINS:
        return
    for line in islice(lines.split(archive.chunks.read(source.id, 0, source.size), 0), 1):
        for ref in filter(None, map(PLUGINS[source.vendor].needs, records.parse(line.content).records)):
            origin = archive.sessions.find(source.vendor, ref)
            yield ref.name, archive.sessions.get(origin) if origin else None


def _write(archive: Archive, source: Source, root: str, result: Restoration) -> None:
    relative = source.path.removesuffix(".zst") if source.kind == "transcript" else source.path
    path = os.path.join(root, relative)
    # A second copy of a file that its program has moved or compressed would part ways with the first.
    for place, _ in archive.erasure.files([source.id]):
        if places.is_within(os.fsdecode(place), root) and os.path.lexists(place):
            result.existing.append(places.printable(place))
            return
    try:
        save_new(root, relative, archive.chunks.read(source.id, 0, source.size))
        result.written.append(places.printable(path))
    except OSError as error:
        if isinstance(error, FileExistsError) and os.path.lexists(path):  # Or else a file stands where a folder should.
            result.existing.append(places.printable(path))
        else:
            result.problems.append(f"{places.printable(path)} cannot be written ({error.strerror})")
