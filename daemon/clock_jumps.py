"""Notice that the machine has slept, or that its clock was set."""

import time

_SMALLEST = 30.0  # Seconds.


class ClockJumps:
    """Compares the wall clock with the monotonic one, which timers use and which neither sleeps nor is set."""

    def __init__(self) -> None:
        self._offset = _offset()

    def happened(self) -> bool:
        """Whether the clock has jumped since this object was made."""
        return abs(_offset() - self._offset) >= _SMALLEST


def _offset() -> float:
    return time.time() - time.monotonic()
