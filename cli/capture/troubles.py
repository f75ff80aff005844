"""What was skipped or is waiting, for `import` to count and `status` to name."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass

from ...archive import Archive
from ...discovery.files import Root
from ...model import clock, places
from ...model.errors import ArchiveError, KintailError
from ...model.source import FileNote
from ...views.documents import Document
from ...views.figures import duration
from ..freshness import uncaptured_files

_OVERDUE = 10 * clock.MINUTE  # Twice the longest time between a daemon's sweeps.

PARTLY_READ = "partly read; `kintail import` or the daemon reads the rest"
_WAITS: dict[FileNote, str] = {
    "empty": "empty",
    "unfinished": "its last line is unfinished",
    "reading": PARTLY_READ,
}


@dataclass(frozen=True, slots=True)
class Troubles:
    waiting: list[Document]
    unreadable: list[Document]
    damaged: list[Document]

    @property
    def damaged_lines(self) -> int:
        return sum(entry["lines"] for entry in self.damaged)

    def __bool__(self) -> bool:
        return bool(self.waiting or self.unreadable or self.damaged)


@contextmanager
def noting_damage(note: Callable[[str], None]) -> Generator[None]:
    """Pass an archive's errors to `note`, for the commands that must answer whatever state it is in."""
    try:
        yield
    except (ArchiveError, OSError) as error:
        note(places.printable(str(error)))
    except KintailError:
        raise
    except Exception as error:  # SQLite has no checksums, so damage can surface as any value of any type.
        note(
            f"{places.printable(places.archive_file())} holds data that makes no sense ({type(error).__name__}); "
            "if it is damaged, run `kintail verify --repair`, restore a backup or move it away"
        )


def uncaptured(archive: Archive, roots: list[Root]) -> list[Document]:
    """The files that are not as they were when they were last read, the longest waiting first."""
    entries: list[Document] = []
    files = uncaptured_files(archive, roots)
    for found, last_signature in sorted(files, key=lambda file: file.found.status.st_ctime_ns):
        age = clock.now() - found.status.st_ctime_ns // 1_000_000
        entries.append(
            {
                "path": places.printable(found.path),
                "vendor": found.root.plugin.name,
                "root": places.printable(found.root.path),
                "reason": f"{'written' if last_signature is None else 'changed'} {duration(age)} ago",
                "attention": age >= _OVERDUE,
            }
        )
    return entries


def troubles(archive: Archive) -> Troubles:
    found = Troubles([], [], [])
    for file in archive.files.noted():
        path = places.printable(file.path)
        if file.note not in _WAITS:
            found.unreadable.append({"path": path, "reason": file.detail, "attention": True})
        else:
            reason = (
                "its header is half written" if file.note == "unfinished" and not file.source else _WAITS[file.note]
            )
            found.waiting.append({"path": path, "reason": reason, "attention": False})
    for source in archive.sources.troubled():
        judged = source.kind != "transcript" or source.session is not None
        if source.first_damaged is not None:
            reason = (
                f"damaged lines, or lines that the {source.vendor} plugin failed on"
                if judged
                else f"archived, but its header is not understood as {source.vendor}"
            )
            entry = {"path": source.location, "vendor": source.vendor, "reason": reason, "attention": not judged}
            found.damaged.append(entry | {"lines": source.damaged, "first_line": source.first_damaged + 1})
        else:
            found.waiting.append(
                {"path": source.location, "reason": "archived; no conversation yet", "attention": False}
            )
    return found
