"""What the last `verify` found, for `status`. It has a file of its own, since a damaged archive is not written to."""

import os
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import orjson

from ...archive import Archive, postgres_url
from ...model import places
from ...model.system.saving import remove_private, save_private


def remember(*, database_damaged: bool, sources: Iterable[int]) -> None:
    record = {"archive": _identity(), "database": database_damaged, "sources": list(sources)}
    if database_damaged or record["sources"]:
        save_private(_file(), orjson.dumps(record))
    else:
        remove_private(_file())


def known_damage(archive: Archive) -> list[str]:
    """The damage that `verify` found and that is still there, as problems to report."""
    try:
        record = orjson.loads(_file().read_bytes())
    except (FileNotFoundError, orjson.JSONDecodeError):
        return []
    if record["archive"] != _identity():
        return []
    if record["database"]:
        return ["the archive is damaged, as `kintail verify` found; run `kintail verify --repair`"]
    present = sorted(set(record["sources"]).intersection(archive.sources.ids()))
    damaged = [s for s in map(archive.sources.get, present) if any(archive.chunks.losses(s.id, s.size))]
    if not damaged:
        return []
    others = f", and of {len(damaged) - 1:,} more," * (len(damaged) > 1)
    return [
        f"the archived copy of {damaged[0].location}{others} is damaged; "
        "`kintail verify --repair` mends what it can, and names the rest"
    ]


def _file() -> Path:
    return places.data_folder() / "damage.json"


def _identity() -> str:
    """A text that differs once another archive has taken this one's place."""
    if url := postgres_url():
        return sha256(url.encode(errors="replace")).hexdigest()
    with suppress(OSError):
        return str(os.stat(places.archive_file()).st_ino)
    return ""
