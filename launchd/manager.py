"""Talk to launchd."""

import os
import plistlib
import re
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..model.errors import KintailError
from ..model.service import Manager, ServiceSpec, ServiceState

_LABEL = "local.kintail"
_DOMAIN = f"gui/{os.getuid()}"
_TARGET = f"{_DOMAIN}/{_LABEL}"
_SETTLING = 30.0  # Seconds. Longer than the agent's ExitTimeOut.


class Launchd(Manager):
    name = "launchd"
    program = ("launchctl",)

    @property
    def file(self) -> Path:
        return Path.home().absolute() / "Library/LaunchAgents" / f"{_LABEL}.plist"

    def is_present(self) -> bool:
        return shutil.which(self.program[0]) is not None

    def definition(self, spec: ServiceSpec) -> bytes:
        template = plistlib.loads(Path(__file__).with_name("agent.plist").read_bytes())
        command = [*spec.command, "--log-file", str(_log_file())]
        return plistlib.dumps(
            template | {"Label": _LABEL, "ProgramArguments": command, "EnvironmentVariables": spec.environment}
        )

    def start(self) -> None:
        if self.ask("print", _DOMAIN) is None:
            raise KintailError(
                "the service will start once you log in at this Mac's desktop; until then, run `kintail watch`"
            )
        replacing = self._unload()
        self.tell("enable", _TARGET)
        bootstrap = ("bootstrap", _DOMAIN, str(self.file))
        # launchd refuses a label for some seconds after it was unloaded.
        if not (replacing and _soon(lambda: self.ask(*bootstrap) is not None)):
            self.tell(*bootstrap)

    def remove(self) -> None:
        self._unload()
        self.file.unlink(missing_ok=True)

    def state(self) -> ServiceState:
        shown = self.ask("print", _TARGET)
        pid = _field(shown or "", "pid")
        disabled = re.search(f'"{re.escape(_LABEL)}" => (disabled|true)', self.ask("print-disabled", _DOMAIN) or "")
        enabled = self.file.exists() and not disabled
        if pid and pid.isdecimal():
            return ServiceState(int(pid), enabled)
        detail = "not loaded" if shown is None else f"last exit code: {_field(shown, 'last exit code') or 'none'}"
        return ServiceState(None, enabled, detail)

    def logs(self, limit: int | None) -> list[str]:
        lines: list[str] = []
        for path in (Path(f"{_log_file()}.1"), _log_file()):
            with suppress(FileNotFoundError):
                lines += path.read_text("utf-8", "replace").splitlines()
        return lines if limit is None else lines[max(len(lines) - limit, 0) :]

    def log_follower(self) -> list[str]:
        return ["tail", "-F", str(_log_file())]

    def _unload(self) -> bool:
        """True if it was loaded. `bootout` may return, or even fail, while the daemon is still stopping."""
        if self.ask("print", _TARGET) is None:
            return False
        self.ask("bootout", _TARGET)
        if not _soon(lambda: self.ask("print", _TARGET) is None):
            raise KintailError(f"launchd has not stopped the service; run `launchctl bootout {_TARGET}` to see why")
        return True


def _log_file() -> Path:
    return Path.home().absolute() / "Library/Logs/kintail/daemon.log"


def _field(shown: str, name: str) -> str | None:
    found = re.search(f"^\t{name} = (.*)$", shown, re.MULTILINE)
    return found[1] if found else None


def _soon(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _SETTLING
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.25)
    return met
