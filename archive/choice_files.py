"""The files that hold the user's choices outside the archive, where restoring a backup does not roll them back."""

from pathlib import Path
from typing import Generic, TypeVar

from ..model import places
from ..model.errors import ArchiveError
from ..model.system.saving import save_private
from .database import Database

T = TypeVar("T")


class ChoiceFile(Generic[T]):
    """One JSON file. The archive notes which version of it was last applied, so an older archive shows as behind."""

    def __init__(self, database: Database, name: str, shape: type[T], remedy: str) -> None:
        """`remedy` tells the user what to do if the file is damaged."""
        self.path: Path = places.choice_file(name, database.path)
        self._db = database
        self._name = name
        self._shape = shape
        self._remedy = remedy

    def is_applied(self) -> bool:
        applied = self._db.value("SELECT signature FROM choice_files WHERE name = ?", self._name)
        return self.path.exists() and applied == self._signature()

    def load(self) -> T | None:
        """The file's value, or None if there is no file."""
        try:
            content = self._content()
        except OSError as error:
            raise ArchiveError(f"{self.path} cannot be read ({error.strerror}); check its permissions") from None
        if content is None:
            return None
        import msgspec  # Most commands never read the file.

        try:
            return msgspec.json.decode(content, type=self._shape)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise ArchiveError(f"{self.path} is damaged; {self._remedy}") from None

    def save(self, value: T) -> None:
        """Write the file. Call it in the transaction that applies the value, so that it is on disk first."""
        import msgspec

        content = msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"
        try:
            if content != self._content():
                save_private(self.path, content)
        except OSError as error:
            raise ArchiveError(f"{self.path} cannot be written ({error.strerror}); check its folder and disk") from None
        upsert = (
            "INSERT INTO choice_files VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET signature = excluded.signature"
        )
        self._db.rows(upsert, self._name, self._signature())

    def _content(self) -> bytes | None:
        try:
            with open(self.path, "rb", buffering=0) as file:  # It is read before every request.
                return file.readall()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def _signature(self) -> str:
        status = self.path.stat()
        return f"{status.st_size} {status.st_mtime_ns}"
