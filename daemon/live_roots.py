"""The roots, followed as they appear. Most vendors are not installed, and an idle daemon must not pay for them."""

import os
import time

from ..discovery import roots
from ..discovery.files import Root
from ..model.settings import Settings
from ..model.source import signature_at

_LIFETIME = 10.0  # Seconds for which the list of roots is kept. Making it costs more than a poll.


class LiveRoots:
    """The configured roots, and which of them exist and are watched."""

    def __init__(self) -> None:
        self.all: list[Root] = []
        self.present: list[Root] = []
        """The roots whose folder exists."""
        self.watched: list[Root] = []
        """The present roots that get file events."""
        self._settings: Settings | None = None
        self._expires_at = 0.0
        self._missing: set[str] = set()
        self._above_missing: dict[str, str | None] = {}
        """The signature of the nearest folder above each missing root. It changes as the root is being made."""

    def refresh(self, settings: Settings) -> bool:
        """List the roots again if that is due. Returns whether a new root or changed exclusions call for a sweep."""
        before, known = self._settings, self.all
        if settings is before and time.monotonic() < self._expires_at and not self._has_one_appeared():
            return False
        self.all, self._settings = roots.configured(settings), settings
        self._expires_at = time.monotonic() + _LIFETIME
        self._missing = {root.path for root in self.all if not os.path.isdir(root.path)}
        self.present = [root for root in self.all if root.path not in self._missing]
        self.watched = roots.worth_watching(self.present)
        self._above_missing = _nearest_folders(self._missing)
        return before is not None and (not set(self.all) <= set(known) or before.exclusions != settings.exclusions)

    def _has_one_appeared(self) -> bool:
        if all(signature_at(folder) == known for folder, known in self._above_missing.items()):
            return False
        self._above_missing = _nearest_folders(self._missing)
        return any(map(os.path.isdir, self._missing))


def _nearest_folders(missing: set[str]) -> dict[str, str | None]:
    found: dict[str, str | None] = {}
    while missing:
        above = {os.path.dirname(path) for path in missing} - found.keys()
        found |= {folder: signature_at(folder) for folder in above}
        missing = {folder for folder in above if not found[folder]}
    return {folder: known for folder, known in found.items() if known}
