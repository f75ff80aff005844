"""Talk to launchd."""

import os
import plistlib
import re
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..model import places
from ..model.errors import KintailError
from ..model.service import Manager, ServiceSpec, ServiceState
from ..model.system.saving import save_private

_LABEL = "local.kintail"
_DOMAIN = f"gui/{os.getuid()}"
_TARGET = f"{_DOMAIN}/{_LABEL}"
_SETTLING = 30.0  # Seconds. Longer than the agent's ExitTimeOut.
_STEADY = 1.5  # Seconds that a new process must last. One that cannot load kintail ends sooner.
# macOS keeps these from a service until the user allows it, and Python may fail before anyone is asked.
_PROTECTED = ("Desktop", "Documents", "Downloads", "Library/Mobile Documents", "Library/CloudStorage")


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
        own = {"Label": _LABEL, "ProgramArguments": command, "EnvironmentVariables": spec.environment}
        return plistlib.dumps(template | own | {"StandardErrorPath": str(_error_file())})

    def obstacle(self, spec: ServiceSpec) -> str | None:
        for path in (spec.command[0], sys.prefix, sys.base_prefix, __file__):
            if folder := _protected_folder_of(path):
                return (
                    f"kintail is installed under ~/{folder} ({places.printable(path)}), which macOS keeps from a "
                    "service; install it elsewhere, as `pipx install` does, and run this again"
                )
        return None

    def start(self) -> None:
        if self.ask("print", _DOMAIN) is None:
            raise KintailError(
                "the service will start once you log in at this Mac's desktop; until then, run `kintail watch`"
            )
        replacing = self._unload()
        save_private(_error_file(), b"")  # launchd neither trims it nor makes its folder.
        self.tell("enable", _TARGET)
        bootstrap = ("bootstrap", _DOMAIN, str(self.file))
        # launchd refuses a label for some seconds after it was unloaded.
        if not (replacing and _wait_until(lambda: self.ask(*bootstrap) is not None)):
            self.tell(*bootstrap)
        self._confirm_start()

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
        for path in sorted((Path(f"{_log_file()}.1"), _log_file(), _error_file()), key=_written_at):
            with suppress(FileNotFoundError):
                lines += path.read_text("utf-8", "replace").splitlines()
        return lines if limit is None else lines[max(len(lines) - limit, 0) :]

    def log_follower(self) -> list[str]:
        return ["tail", "-q", "-F", str(_log_file()), str(_error_file())]

    def _confirm_start(self) -> None:
        """Fail unless a process comes and stays. `bootstrap` only loads the job, whatever becomes of it."""
        _wait_until(lambda: _has_run(self.ask("print", _TARGET) or ""))
        if pid := self.state().pid:
            time.sleep(_STEADY)
        if not pid or self.state().pid != pid:
            detail = self.state().detail or "it keeps restarting"
            raise KintailError(
                f"the service is installed but did not start ({detail}); `kintail service logs` says why"
            )

    def _unload(self) -> bool:
        """Unload the job, and return whether it was loaded. `bootout` may return while the daemon is still stopping."""
        if self.ask("print", _TARGET) is None:
            return False
        self.ask("bootout", _TARGET)
        if not _wait_until(lambda: self.ask("print", _TARGET) is None):
            raise KintailError(f"launchd has not stopped the service; run `launchctl bootout {_TARGET}` to see why")
        return True


def _log_file() -> Path:
    return Path.home().absolute() / "Library/Logs/kintail/daemon.log"


def _error_file() -> Path:
    """Standard error, which tells of a failure that comes before the daemon has opened its log."""
    return _log_file().with_name("stderr.log")


def _written_at(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except FileNotFoundError:
        return 0


def _protected_folder_of(path: str) -> str | None:
    """The protected folder that holds the path, or its target. Case is ignored, as on a Mac's usual disk."""
    for spell in (os.path.abspath, os.path.realpath):
        for folder in _PROTECTED:
            if f"{spell(path)}/".casefold().startswith(f"{spell(Path.home() / folder)}/".casefold()):
                return folder
    return None


def _has_run(shown: str) -> bool:
    """Whether launchd's description of the job shows a process, or the end of one."""
    ended = _field(shown, "last exit code") not in (None, "(never exited)")
    return ended or bool(_field(shown, "pid") or _field(shown, "last terminating signal"))


def _field(shown: str, name: str) -> str | None:
    found = re.search(f"^\t{name} = (.*)$", shown, re.MULTILINE)
    return found[1] if found else None


def _wait_until(condition: Callable[[], bool]) -> bool:
    """Wait for the condition, and return whether it was met in time."""
    deadline = time.monotonic() + _SETTLING
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.25)
    return met
