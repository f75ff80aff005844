"""Write a family's files back, as their program wrote them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from ...archive import Archive
from ...archive.raw.chunks import DamagedChunkError
from ...discovery.files import Root
from ...model import places
from ...model.session import Session
from ...model.source import Source
from ...model.system.saving import save_new
from ...vendors import PLUGINS, records
from .. import lines
from .generations import current_form, joined
from .related import sources_of, with_descendants


@dataclass(slots=True)
class Restoration:
    written: list[str] = field(default_factory=list[str])
    existing: list[str] = field(default_factory=list[str])
    """Left as they are."""
    problems: list[str] = field(default_factory=list[str])


def restore(archive: Archive, session: Session, folder: str | None, own_roots: Sequence[Root]) -> Restoration:
    """Write each file where its agent will look for it, or under `folder` in that root's place."""
    result = Restoration()
    files = _family_files(archive, session, {root.path for root in own_roots}, result.problems)
    for parts in files:
        source = parts[-1]
        if source.itemized:
            result.problems.append(
                f"{source.name} was made from the rows or items of {source.location}, and cannot be restored; "
                "`kintail export --format raw` gives them"
            )
        elif folder is None and source.owner:
            result.problems.append(f"{source.path} is from another machine; name a folder with --to")
        elif root := folder or _home_root(archive, [*reversed(parts), *chain(*files)], own_roots):
            _write(archive, parts, root, result)
        else:
            result.problems.append(f"{source.location} was in a folder that is gone; name a folder with --to")
    return result


def _family_files(archive: Archive, session: Session, own_roots: set[str], problems: list[str]) -> list[list[Source]]:
    """The files of the family, and of those whose history it points at. Each is the sources that make it up."""
    files: list[list[Source]] = []
    families, waiting = {session.root}, [session.root]
    while waiting:
        for generations in _generations(archive, waiting.pop()):
            files.append(parts := current_form(archive, generations, own_roots))
            for name, origin in _needed(archive, parts[0]):
                if origin is None or not origin.listed:
                    problems.append(f"{parts[0].path} points at the history of {name}, which is not in the archive")
                elif origin.root not in families:
                    families.add(origin.root)
                    waiting.append(origin.root)
    return files


def _generations(archive: Archive, root: int) -> Iterable[list[Source]]:
    """The family's sources, grouped by the file that they are forms of."""
    members, files = with_descendants(archive, [root], inferred=True), dict[tuple[object, ...], list[Source]]()
    for source, owner in sources_of(archive, members):
        if source.kind == "statement":  # A server made it from a client's word, so it was never a file.
            continue
        if source.itemized and members[owner].merged_into:  # Its agent resumes from the transcript alone.
            continue
        # A file that was moved and then rewritten is one file; a child that goes on in another folder is two.
        plugin = PLUGINS.get(source.vendor)
        host = plugin and plugin.belongs_to(source.path)
        files.setdefault((source.vendor, owner, host, source.name, source.itemized), []).append(source)
    return files.values()


def _home_root(archive: Archive, sources: Sequence[Source], own_roots: Sequence[Root]) -> str | None:
    """The root in which the agent keeps the first source. The others are its family, and may show that."""
    first = sources[0]
    own = [root.path for root in own_roots if root.plugin.name == first.vendor and not root.only]
    if first.root in (root.path for root in own_roots):
        return first.root
    for source in sources:
        seen_at = [source.location, *map(os.fsdecode, archive.files.paths_of([source.id]))]
        if found := next((root for root in own if any(places.is_within(path, root) for path in seen_at)), None):
            return found
    if os.path.isdir(first.root):  # A copy that was imported, or a root that only another environment names.
        return first.root
    return next(iter(own), None)


def _needed(archive: Archive, source: Source) -> Iterator[tuple[str, Session | None]]:
    """The sessions whose history the transcript only points at, each with its name."""
    if source.kind != "transcript" or source.itemized or source.vendor not in PLUGINS:
        return
    for line in islice(lines.archived(archive, source), 1):
        for ref in filter(None, map(PLUGINS[source.vendor].needs, records.parse(line.content).records)):
            origin = archive.sessions.find(source.vendor, ref)
            yield ref.name, archive.sessions.get(origin) if origin else None


def _write(archive: Archive, parts: Sequence[Source], root: str, result: Restoration) -> None:
    source = parts[-1]
    relative = source.path.removesuffix(".zst") if source.kind == "transcript" else source.path
    path = os.path.join(root, relative)
    # A second copy of a file that its program has moved or compressed would part ways with the first.
    seen_at = archive.files.paths_of(part.id for part in parts)
    for place in (*seen_at, os.fsencode(path)):
        if places.is_within(os.fsdecode(place), root) and os.path.lexists(place):
            result.existing.append(places.printable(place))
            if _holds_less(archive, place, parts):
                result.problems.append(
                    f"{places.printable(place)} holds only part of what is archived; "
                    "move it away and restore again, or name a folder with --to"
                )
            return
    try:
        save_new(root, relative, joined(archive, parts))
        result.written.append(places.printable(path))
    except DamagedChunkError as error:
        result.problems.append(f"{places.printable(path)} cannot be restored: {error}")
    except OSError as error:
        result.problems.append(f"{places.printable(path)} cannot be written ({error.strerror})")


def _holds_less(archive: Archive, path: bytes, parts: Sequence[Source]) -> bool:
    """Whether the file on disk is a shorter form of this transcript than the archive can give."""
    state = archive.files.get(path)
    if not (state and state.source) or parts[-1].kind != "transcript":
        return False
    is_a_form = state.source in (part.id for part in parts) or archive.sources.get(state.source).session is not None
    return is_a_form and state.matched < sum(part.size for part in parts)
