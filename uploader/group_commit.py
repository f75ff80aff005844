"""Let the uploader's tasks share a transaction."""

from collections.abc import Callable
from dataclasses import dataclass, field

import anyio.lowlevel

from ..archive import Archive


@dataclass(slots=True)
class _Group:
    writes: list[Callable[[], None]] = field(default_factory=list[Callable[[], None]])
    error: Exception | None = None


class GroupCommit:
    """Records the answers that arrive together in one transaction, so that they wait for the lock only once."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._group = _Group()

    async def commit(self, write: Callable[[], None]) -> None:
        """Run the write. It cannot be cancelled: an acknowledged start that went unrecorded would be sent again."""
        group = self._group
        group.writes.append(write)
        await anyio.lowlevel.cancel_shielded_checkpoint()
        if group is self._group:
            self._group = _Group()
            try:
                with self._archive.writing():
                    for each in group.writes:
                        each()
            except Exception as error:
                group.error = error
        if group.error:
            raise group.error
