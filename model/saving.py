"""Replace a file so that a reader, or a power cut, finds either the old one or the new one."""

import os
from collections.abc import Iterable
from pathlib import Path

from . import places


def save_private(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.new")
    draft.unlink(missing_ok=True)
    with os.fdopen(places.open_private(draft, os.O_WRONLY | os.O_EXCL), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def save_pieces(path: Path, pieces: Iterable[bytes]) -> None:
    """For a path that the user chose. A symlink is followed, and a device or a pipe is written to, not replaced."""
    import tempfile

    if path.exists() and not path.is_file():
        with path.open("wb") as stream:
            stream.writelines(pieces)
        return
    target = Path(os.path.realpath(path))
    descriptor, draft = tempfile.mkstemp(prefix=".kintail-", dir=target.parent)  # For its owner alone.
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException:
        os.unlink(draft)
        raise
