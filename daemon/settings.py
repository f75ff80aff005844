"""The settings, followed as the user edits them."""

import threading

from ..model import places, settings
from ..model.errors import SettingsError
from ..model.settings import Settings
from ..model.source import signature_at
from ..model.system.log import log
from ..vendors import PLUGINS


class LiveSettings:
    """Loads the settings again whenever their file changes. Both loops share one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._file = places.settings_file()
        self._signature = signature_at(self._file)
        self._latest = settings.load(PLUGINS.names)
        self._broken = False

    def latest(self) -> Settings:
        """The last settings that were valid. Capturing goes on with these."""
        with self._lock:
            if (current := signature_at(self._file)) != self._signature:
                self._signature = current
                try:
                    self._latest, self._broken = settings.load(PLUGINS.names), False
                    log.info("settings reloaded")
                except SettingsError as error:
                    self._broken = True
                    log.error("uploads are held until the settings are fixed", reason=str(error))
            return self._latest

    def valid(self) -> Settings | None:
        """The settings, or None while the file is broken: the user may be half way through adding a redaction."""
        latest = self.latest()
        return None if self._broken else latest
