"""How much a server takes at once, learnt from its refusals."""

from collections import Counter

from .kcap.batches import Batch
from .outgoing import LARGEST_LINE

_LARGEST_BATCH = 1 << 20
_SMALLEST_LINE = 1024  # A server that refuses less than this has some other trouble, which cutting will not cure.
_ACCEPTED_BEFORE_GROWING = 100
_HANG_UPS_BEFORE_SHRINKING = 4


class BatchSizer:
    """Shrinks batches, and then single lines, when the server refuses them, and grows batches again later."""

    def __init__(self) -> None:
        self._batch = _LARGEST_BATCH
        self._accepted = 0
        self._refusals: Counter[int] = Counter()
        self._line_limits: dict[int, int] = {}

    def limits(self, session: int) -> tuple[int, int]:
        """The most bytes for the stream's next batch, and for any one line of it."""
        line = self._line_limits.get(session)
        return (0, line) if line else (self._batch, LARGEST_LINE)

    def accepted(self, session: int) -> None:
        self._forget(session)
        self._accepted += 1
        if self._accepted % _ACCEPTED_BEFORE_GROWING == 0:
            self._batch = min(max(2 * self._batch, 16 * _SMALLEST_LINE), _LARGEST_BATCH)

    def too_large(self, session: int, batch: Batch) -> bool:
        """Shrink after a 413: to fewer lines, and only then to a shorter one. Returns whether to retry at once."""
        if len(batch.numbers) > 1:
            self._batch, self._accepted = min(self._batch, batch.archived_size // 2), 0
            return True
        if batch.size <= _SMALLEST_LINE:
            self._batch = _LARGEST_BATCH
            self._forget(session)
            return False
        self._refusals[session] += 1
        if self._refusals[session] < 2:  # Cutting loses text for good, so one refusal is not enough.
            return False
        self._line_limits[session] = batch.size * 2 // 3
        return True

    def hung_up(self, session: int, batch: Batch) -> bool:
        """Take repeated hang-ups on a large body as a 413 that a proxy never sent. Returns whether to retry at once."""
        if batch.size <= _LARGEST_BATCH // 2:
            return False
        self._refusals[session] += 1
        return self._refusals[session] >= _HANG_UPS_BEFORE_SHRINKING and self.too_large(session, batch)

    def _forget(self, session: int) -> None:
        self._line_limits.pop(session, None)
        self._refusals.pop(session, None)
