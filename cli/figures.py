"""The figures that commands put into sentences and columns."""

from ..views.figures import counted, duration, local_time, scaled, size

__all__ = ["counted", "duration", "local_time", "scaled", "size"]
