"""Write a file so that a reader, or a power cut, finds either all of it or what was there before."""

import errno
import os
from collections.abc import Generator, Iterable
from contextlib import contextmanager, suppress
from pathlib import Path

from .. import places


def save_private(path: Path, content: bytes) -> None:
    draft = _draft_of(path)
    draft.unlink(missing_ok=True)
    with os.fdopen(places.open_private(draft, os.O_WRONLY | os.O_EXCL), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network disks cannot.
            os.fsync(folder)  # Or a power cut could undo a pause or a disconnection.
    finally:
        os.close(folder)


def remove_private(path: Path) -> None:
    """Delete a file that `save_private` wrote, and any draft that a kill left behind."""
    _draft_of(path).unlink(missing_ok=True)
    path.unlink(missing_ok=True)


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.new")


def save_pieces(path: Path, pieces: Iterable[bytes]) -> None:
    """Write to a path that the user chose. A symlink is followed, and a device or a pipe is not replaced."""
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


@contextmanager
def creating(path: str) -> Generator[str]:
    """Yields an empty, private draft, which then takes the path. Raises `FileExistsError` if that is taken."""
    import tempfile

    if os.path.lexists(path):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path)
    descriptor, draft = tempfile.mkstemp(prefix=".kintail-", dir=os.path.dirname(path))
    try:
        yield draft
        os.fsync(descriptor)
        try:
            os.link(draft, path)
        except OSError:  # The disk may have no hard links. If the path is taken, this fails as well.
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
            os.replace(draft, path)
    finally:
        os.close(descriptor)
        with suppress(FileNotFoundError):
            os.unlink(draft)


def save_new(root: str, relative: str, pieces: Iterable[bytes]) -> None:
    """Write a new file under the root. A path that leads out, by its own parts or by a symlink, is refused."""
    parts, outside = relative.split("/"), OSError(errno.EPERM, f"it would lie outside {places.printable(root)}")
    if "\0" in relative or not {"", ".", ".."}.isdisjoint(parts):
        raise outside
    os.makedirs(root, 0o700, exist_ok=True)
    folder = top = os.path.realpath(root)
    for part in parts[:-1]:
        if not places.is_within(folder := os.path.realpath(os.path.join(folder, part)), top):
            raise outside
        with suppress(FileExistsError):
            os.mkdir(folder, 0o700)
    with creating(os.path.join(folder, parts[-1])) as draft, open(draft, "wb") as file:
        file.writelines(pieces)
