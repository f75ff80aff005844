"""Notice that the machine has slept, or that its clock was set."""

import time

_SMALLEST = 30.0  # Seconds.


class Jumps:
    """Timers run on the monotonic clock, which does neither. After a jump they no longer mean what they did."""

    def __init__(self) -> None:
        self._offset = _offset()

    def happened(self) -> bool:
        """Since this was made."""
        return abs(_offset() - self._offset) >= _SMALLEST


def _offset() -> float:
    return time.time() - time.monotonic()
