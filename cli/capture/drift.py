"""The signs that a vendor's format has changed, for `status`. They need no attention by themselves."""

from collections.abc import Iterator

from ...archive import Archive
from ...discovery.files import Root
from ...discovery.unclaimed import unclaimed
from ...model import places
from ...model.settings import Settings
from ...views.documents import Document
from ...views.figures import counted


def find_drift(archive: Archive, roots: list[Root], settings: Settings) -> Document:
    wanted = [root for root in roots if root.plugin.name not in settings.exclusions.vendors]
    return {
        "unknown_records": [
            {"vendor": vendor, "type": kind, "version": release or None, "count": count}
            for vendor, kind, release, count in archive.sources.unknown_records()
        ],
        "unclaimed_files": [
            {"vendor": root.plugin.name, "path": places.printable(path)} for root, path in unclaimed(wanted)
        ],
    }


def explain_drift(status: Document, most: int | None) -> Iterator[str]:
    """`most` is how many of each kind to name."""
    records = [
        f"{entry['vendor']} {entry['version'] or '(version unknown)'}: {counted(entry['count'], 'record')} "
        f"of type {entry['type']}"
        for entry in status["unknown_records"]
    ]
    files = [f"{entry['path']} ({entry['vendor']})" for entry in status["unclaimed_files"]]
    for heading, entries in (
        ("Archived, but of types that no plugin knows; a newer kintail may read them:", records),
        ("Not captured: they look like transcripts, but no plugin claims them:", files),
    ):
        if entries:
            yield from ("", heading, *(f"  {entry}" for entry in entries[:most]))
        if most is not None and len(entries) > most:
            yield f"  and {len(entries) - most:,} more; `kintail status --all` names them"
