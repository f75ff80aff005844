"""Talk to the user's systemd."""

import os
from contextlib import suppress
from pathlib import Path

from ..model.service import Manager, ServiceSpec, ServiceState, answer, output
from . import unit

# `--user --unit` finds nothing where the journal is not split by user.
_JOURNAL = ("journalctl", f"--user-unit={unit.NAME}", "--output=short-iso", "--no-hostname", "--no-pager", "--quiet")


class Systemd(Manager):
    name = "systemd"
    program = ("systemctl", "--user")

    @property
    def file(self) -> Path:
        return Path.home().absolute() / ".config/systemd/user" / unit.NAME

    def is_present(self) -> bool:
        return self.ask("show", "--property=Version") is not None

    def definition(self, spec: ServiceSpec) -> bytes:
        return unit.render(spec).encode()

    def start(self) -> None:
        self.tell("enable", str(self.file))  # By path, which also links it if the manager searches other folders.
        self.tell("daemon-reload")
        self.tell("restart", unit.NAME)

    def remove(self) -> None:
        if self._properties().get("ActiveState") != "inactive":
            self.tell("stop", unit.NAME)
        if self.file.exists():
            self.tell("disable", unit.NAME)
            self.file.unlink(missing_ok=True)
        (self.file.parent / "default.target.wants" / unit.NAME).unlink(missing_ok=True)
        self.tell("daemon-reload")
        self.ask("reset-failed", unit.NAME)

    def state(self) -> ServiceState:
        shown = self._properties()
        pid = int(shown.get("MainPID") or 0) or None
        telling = ("StatusText",) if pid else ("ActiveState", "SubState", "Result")
        detail = ", ".join(shown[key] for key in telling if shown.get(key))
        return ServiceState(pid, shown.get("UnitFileState") == "enabled", detail or None)

    def logs(self, limit: int | None) -> list[str]:
        return output(*_JOURNAL, f"--lines={'all' if limit is None else min(limit, 1 << 30)}").splitlines()

    def log_follower(self) -> list[str]:
        return [*_JOURNAL, "--follow"]

    def environment(self) -> dict[str, str]:
        """With the user's runtime folder, which leads to the manager. cron sets none, and `su` may keep another's."""
        with suppress(KeyError, OSError):
            if os.stat(os.environ["XDG_RUNTIME_DIR"]).st_uid == os.getuid():
                return dict(os.environ)
        return {**os.environ, "XDG_RUNTIME_DIR": f"/run/user/{os.getuid()}"}

    def advice(self) -> list[str]:
        if (answer("loginctl", "show-user", str(os.getuid()), "--property=Linger") or "").strip() != "Linger=no":
            return []
        return ["It stops when you log out. To capture agents that outlast your login, run `loginctl enable-linger`."]

    def _properties(self) -> dict[str, str]:
        shown = self.tell("show", unit.NAME, "--property=ActiveState,SubState,Result,MainPID,UnitFileState,StatusText")
        return {key: value for key, _, value in (line.partition("=") for line in shown.splitlines())}
