"""What was skipped or is waiting, for `import` to count and `status` to name."""

from dataclasses import dataclass

from ..archive import Archive
from ..model import places
from ..model.source import FileNote
from .documents import Document

_WAITS: dict[FileNote, str] = {
    "empty": "empty",
    "unfinished": "its last line is unfinished",
    "reading": "partly read; `kintail import` or the daemon reads the rest",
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
