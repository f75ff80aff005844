"""The machine's processes as of one look. Nothing but this module asks the operating system about them."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import psutil

from ...model import clock
from ...vendors import PLUGINS
from ...vendors.plugin import Plugin

_LINUX = sys.platform == "linux"
_FIRST_NAMESPACE = "pid:[4026531836]"  # The kernel fixes this number. From here, containers' processes are in sight.
_TICKS = os.sysconf("SC_CLK_TCK")
_TICK_TOLERANCE = 0 if _LINUX else 2 * _TICKS  # Elsewhere a start is a time of day, which moves with the clock.
_INTERPRETER = re.compile(r"node(?:js)?(?:-\w+)?|MainThread|bun|deno|[Pp]ython[\d.]*")
_SUFFIX = re.compile(r"\.(?:exe|[cm]?js)\Z")
_LONGEST_RELAUNCH = 2 * clock.SECOND
_LOCAL_DISKS = ("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "ecryptfs", "tmpfs", "overlay")


class UnknownError(Exception):
    """The process is out of sight, or may not be read. That is no sign that it is gone."""


class Program(NamedTuple):
    plugin: Plugin
    arguments: tuple[str, ...]


class Process:
    """One process. Any of its properties raises `psutil.Error` once it is gone, or if it may not be read."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._process = psutil.Process(pid)

    @cached_property
    def ticks(self) -> int:
        """When the process started, in clock ticks (on Linux, since the boot). With the pid, this identifies it."""
        return round((self._process.create_time() - (psutil.boot_time() if _LINUX else 0)) * _TICKS)

    @cached_property
    def started_at(self) -> int:
        """The time of its start. psutil's rests on a boot time in whole seconds, too coarse to tell calls apart."""
        started = self.ticks / _TICKS
        if sys.platform == "linux":
            started += time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
        return round(started * clock.SECOND)

    @cached_property
    def identity(self) -> str:
        return " ".join((*_place(), str(self.pid), str(self.ticks)))

    @cached_property
    def parent_pid(self) -> int:
        return self._process.ppid()

    @cached_property
    def name(self) -> str:
        return self._process.name()

    @cached_property
    def words(self) -> list[str]:
        return self._process.cmdline()

    @cached_property
    def folder(self) -> str:
        return self._process.cwd().removesuffix(" (deleted)")

    @cached_property
    def terminal(self) -> str | None:
        return self._process.terminal() if sys.platform != "linux" else _linux_terminal(self.pid)

    @cached_property
    def program(self) -> Program | None:
        """The agent that it runs, either itself or as an interpreter's script."""
        interprets = bool(_INTERPRETER.fullmatch(self.name))
        if not (interprets or _plugin_at(self.name)):
            return None
        words = self.words
        script = next((index for index, word in enumerate(words) if index and not word.startswith("-")), 0)
        for index in dict.fromkeys((script, 0)) if words and _is_interpreter(words[0]) else (0,):
            plugin = _plugin_at(words[index]) if words else None
            if plugin := plugin or (None if index else _plugin_at(self.name)):
                return Program(plugin, tuple(words[index + 1 :]))
        return None

    def runs(self, plugin: Plugin) -> bool:
        return self.program is not None and self.program.plugin is plugin

    @property
    def is_shared(self) -> bool:
        """Whether it is a service that runs the sessions of any number of clients."""
        program = self.program
        return program is not None and not set(program.plugin.service_arguments).isdisjoint(program.arguments)

    def wraps(self, child: "Process") -> bool:
        """Whether it only started the same program again with its own arguments, as npm's launchers do."""
        ours, theirs = self.program, child.program
        if not (ours and theirs and ours.plugin is theirs.plugin and set(ours.arguments) <= set(theirs.arguments)):
            return False
        # An agent that was started with no arguments, or hides them, may have launched another of its kind.
        is_prompt = not theirs.arguments or child.started_at - self.started_at <= _LONGEST_RELAUNCH
        return bool(ours.arguments) or (is_prompt and any(map(_is_interpreter, self.words[:1])))

    def variables(self, names: list[str]) -> dict[str, str]:
        """These variables of its environment. The rest, which holds secrets, goes no further."""
        try:
            environment = self._process.environ()
        except psutil.AccessDenied:  # A program can close itself even to its own user. Its ancestry is still open.
            return {}
        return {name: environment[name] for name in names if environment.get(name)}

    def is_zombie(self) -> bool:
        return self._process.status() == psutil.STATUS_ZOMBIE

    def has_open(self, path: str) -> bool:
        return os.path.realpath(path) in (file.path for file in self._process.open_files())


class ProcessTable:
    """Looks up processes and locks. Each answer is worked out when it is first asked for, and then stays as it is."""

    def __init__(self) -> None:
        self._processes: dict[int, Process | None] = {}

    def get(self, pid: int, ticks: int | None = None) -> Process | None:
        """The living process, or None if it is gone or the pid has passed to another."""
        try:
            if pid not in self._processes:
                process = Process(pid)
                self._processes[pid] = None if process.is_zombie() else process
            found = self._processes[pid]
            return found if found and (ticks is None or abs(found.ticks - ticks) <= _TICK_TOLERANCE) else None
        except psutil.NoSuchProcess:
            if pid not in self._processes and psutil.pid_exists(pid):  # /proc can hide other users' processes.
                raise UnknownError from None
            return None

    def with_identity(self, identity: str) -> Process | None:
        """The process that had this `Process.identity`, or None if it is gone. It must be `is_in_sight`."""
        _, boot, _, pid, ticks = identity.split(" ")
        return self.get(int(pid), int(ticks)) if boot == _place().boot else None

    def ancestors(self, process: Process) -> Iterator[Process]:
        """The process's ancestors, the nearest first."""
        seen = {process.pid}
        while process.parent_pid > 0 and process.parent_pid not in seen and (parent := self.get(process.parent_pid)):
            seen.add(parent.pid)
            yield (process := parent)

    def running(self, plugin: Plugin) -> list[Process]:
        """The processes of the vendor's program, without those that merely wrap another."""
        found = {process.pid: process for process in self._agents if process.runs(plugin)}
        wrappers = {parent.pid for p in found.values() if (parent := found.get(p.parent_pid)) and parent.wraps(p)}
        return [process for pid, process in found.items() if pid not in wrappers]

    def lock_holder(self, path: str, plugin: Plugin) -> Process | None:
        """The process in sight that holds the file's lock. The lock itself is never tried: that can fail its owner."""
        if not _LINUX:
            return next((process for process in self.running(plugin) if process.has_open(path)), None)
        status = os.stat(path)
        for device, pid in sorted(self._locks.get(status.st_ino, ()), key=lambda lock: lock[1] <= 0):
            if pid <= 0:
                raise UnknownError
            # Some file systems give `stat` another device than they give the table.
            if (process := self.get(pid)) and (device == status.st_dev or process.runs(plugin)):
                return process
        return None

    def sees_every_writer(self, path: str) -> bool:
        """Whether any process that could write the file would be in this table, unlike one on another machine."""
        if _place().namespace != _FIRST_NAMESPACE or os.geteuid() not in (0, os.stat(path).st_uid):
            return False
        real = Path(os.path.realpath(path))
        mounts = [disk for disk in self._disks if real.is_relative_to(disk[0])]
        return bool(mounts) and max(reversed(mounts), key=lambda disk: len(disk[0]))[1] in _LOCAL_DISKS

    @cached_property
    def _agents(self) -> list[Process]:
        agents: list[Process] = []
        for pid in psutil.pids():
            with suppress(psutil.Error, UnknownError):
                if (process := Process(pid)).program and process.parent_pid >= 0 and not process.is_zombie():
                    agents.append(process)
        return agents

    @cached_property
    def _locks(self) -> dict[int, list[tuple[int, int]]]:
        """The device and pid of each lock, by inode. The pid is 0 unless it is an exclusive `flock`.

        A file server holds locks of other kinds for its clients, whose processes are out of sight.
        """
        locks: dict[int, list[tuple[int, int]]] = {}
        held = r"^\d+: (\w+) +\w+ +(\w+) +(-?\d+) (\w+):(\w+):(\d+)"
        for kind, mode, pid, major, minor, inode in re.findall(held, Path("/proc/locks").read_text(), re.MULTILINE):
            holder = int(pid) if (kind, mode) == ("FLOCK", "WRITE") else 0
            locks.setdefault(int(inode), []).append((os.makedev(int(major, 16), int(minor, 16)), holder))
        return locks

    @cached_property
    def _disks(self) -> list[tuple[str, str]]:
        return [(disk.mountpoint, disk.fstype) for disk in psutil.disk_partitions(all=True)]


def is_in_sight(identity: str) -> bool:
    """Whether a `Process.identity` is from this machine and this pid namespace."""
    machine, _, namespace, *_ = identity.split(" ")
    return (machine, namespace) == (_place().machine, _place().namespace)


def is_here(domain: str) -> bool:
    """Whether a vendor's name for a set of pids, such as `linux:<machine id>:pid:[<inode>]`, means ours."""
    here = _place()
    return _LINUX and domain.endswith(f":{here.namespace}") and domain.split(":")[1] in (here.machine, here.boot)


class _Place(NamedTuple):
    """Where a pid has its meaning."""

    machine: str
    boot: str
    namespace: str


@cache
def _place() -> _Place:
    def text_of(path: str) -> str:
        with suppress(OSError):
            return "".join(Path(path).read_text().replace("-", "").split())
        return ""

    machine = text_of("/etc/machine-id") or "".join(os.uname().nodename.split())
    namespace = os.readlink("/proc/self/ns/pid") if _LINUX else ""
    return _Place(machine, text_of("/proc/sys/kernel/random/boot_id"), namespace)


def _linux_terminal(pid: int) -> str | None:
    """The number of the process's terminal. psutil lists terminals only once, and so misses those opened later."""
    number = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[4].decode()
    return None if number == "0" else number


def _is_interpreter(path: str) -> bool:
    return bool(_INTERPRETER.fullmatch(os.path.basename(path)))


def _plugin_at(path: str) -> Plugin | None:
    """The plugin whose program has this name, or whose npm package holds this path."""
    programs = _programs()
    package = re.search(r".*/node_modules/((?:@[^/]+/)?[^/]+)/", path)
    return programs.get(_SUFFIX.sub("", os.path.basename(path))) or (programs.get(package[1]) if package else None)


@cache
def _programs() -> dict[str, Plugin]:
    return {program: plugin for plugin in PLUGINS.values() for program in plugin.programs}
