"""The signs that a vendor's format has changed, for `status`. They need no attention by themselves."""

from ...archive import Archive
from ...discovery.files import Root
from ...discovery.unclaimed import unclaimed
from ...model import places
from ...model.settings import Settings
from ...views.documents import Document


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
