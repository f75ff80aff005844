"""What kintail asks of a service manager, and what it hands one."""

import os
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from .errors import KintailError


@dataclass(frozen=True, slots=True)
class ServiceSpec:
    """How to start the daemon. It goes into the manager's file, so it holds no secret."""

    command: tuple[str, ...]
    environment: dict[str, str]


@dataclass(frozen=True, slots=True)
class ServiceState:
    """What the manager says of the service."""

    pid: int | None = None
    enabled: bool = False
    """Whether it starts at login."""
    detail: str | None = None


class Manager(ABC):
    name: str
    program: tuple[str, ...]
    """The start of every command to the manager."""

    @property
    @abstractmethod
    def file(self) -> Path:
        """Where the service is defined. It depends on the home folder alone, so that every shell finds it."""

    @abstractmethod
    def is_present(self) -> bool: ...

    @abstractmethod
    def definition(self, spec: ServiceSpec) -> bytes:
        """The contents of `file`."""

    @abstractmethod
    def start(self) -> None:
        """Load `file`, enable the service, and start it in place of any that runs. Fail if it does not start."""

    @abstractmethod
    def remove(self) -> None:
        """Stop the service and delete `file`. Either may have been done by hand."""

    @abstractmethod
    def state(self) -> ServiceState: ...

    @abstractmethod
    def logs(self, limit: int | None) -> list[str]:
        """The newest lines, oldest first."""

    @abstractmethod
    def log_follower(self) -> list[str]:
        """A command that prints new lines as they come."""

    def obstacle(self, spec: ServiceSpec) -> str | None:
        """Why this manager could not run the daemon, if that is known beforehand."""
        return None

    def environment(self) -> dict[str, str]:
        """The environment of commands to the manager."""
        return dict(os.environ)

    def advice(self) -> list[str]:
        """What the user should know about running under this manager."""
        return []

    def ask(self, *words: str) -> str | None:
        """What the manager prints, or None if the command fails."""
        return answer(*self.program, *words, environment=self.environment())

    def tell(self, *words: str) -> str:
        """What the manager prints. A failure is an error."""
        return output(*self.program, *words, environment=self.environment())


def output(*command: str, environment: dict[str, str] | None = None) -> str:
    """What a program prints. If it fails, the error has its own words."""
    try:
        done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        raise KintailError(f"{command[0]} cannot be run ({error.strerror}); check that it is on PATH") from None
    if done.returncode:
        reason = os.fsdecode(done.stderr).strip() or f"exit status {done.returncode}"
        raise KintailError(f"`{' '.join(command)}` failed: {reason}")
    return done.stdout.decode(errors="replace")


def answer(*command: str, environment: dict[str, str] | None = None) -> str | None:
    """What a program prints, or None if it is missing or fails."""
    try:
        return output(*command, environment=environment)
    except KintailError:
        return None
