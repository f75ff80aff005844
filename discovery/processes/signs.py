"""Read the files by which a running program says which sessions it has: pid files and lock files."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import psutil

from ...model import clock
from ...vendors import records
from ...vendors.capabilities import PidFile
from ...vendors.fields import milliseconds, word
from ...vendors.plugin import Plugin
from .copied_files import is_copy
from .sign_files import matching
from .table import Process, ProcessTable, UnknownError, is_here

SLACK = 2 * clock.SECOND
"""How far apart the times of one event may lie: some programs keep whole seconds, and a process's start is rounded."""
UNREADABLE = (UnknownError, psutil.Error, OSError)

_LONGEST_PID_FILE = 64 << 10


class Sign(NamedTuple):
    """What one pid file or lock file says of a session."""

    session: str
    process: Process | None = None
    is_stale: bool = False
    """Its process is certainly gone. With no process and without this, nothing is known."""
    made_at: int | None = None
    """When a stale lock was made. A writer locks before it writes, so a lock newer than the last record is a copy."""
    waiting_for: str | None = None
    is_idle: bool = False
    pane: str | None = None


def signs_under(root: str, plugin: Plugin, table: ProcessTable, session: str | None = None) -> Iterator[Sign]:
    """The signs of one session, or of all."""
    if plugin.lock_file:
        for path, name in matching(root, plugin.lock_file, session):
            yield _lock_sign(path, name, plugin, table)
    if plugin.pid_file:
        for path, name in matching(root, plugin.pid_file.path, session):
            if (sign := _pid_sign(path, name, plugin, plugin.pid_file, table)) and session in (None, sign.session):
                yield sign


def _lock_sign(path: str, session: str, plugin: Plugin, table: ProcessTable) -> Sign:
    with suppress(*UNREADABLE):
        if holder := table.lock_holder(path, plugin):
            return Sign(session, holder)
        is_stale = table.sees_every_writer(path) and not is_copy(path)
        return Sign(session, is_stale=is_stale, made_at=os.stat(path).st_ctime_ns // 1_000_000)
    return Sign(session)


def _pid_sign(path: str, session: str, plugin: Plugin, keys: PidFile, table: ProcessTable) -> Sign | None:
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            said = records.whole(file.read(_LONGEST_PID_FILE) or b"")
    except (OSError, ValueError):  # It is rewritten in place, and may be caught empty.
        return None
    session, pid, ticks = session or word(said.get(keys.session)) or "", said.get(keys.pid), said.get(keys.start_ticks)
    domain = word(said.get(keys.pid_domain)) or ""
    if type(pid) is not int or not 0 < pid < 1 << 31 or (domain.startswith("linux:") and not is_here(domain)):
        return Sign(session)
    with suppress(*UNREADABLE):
        is_exact = is_here(domain) and re.fullmatch("[0-9]{1,18}", str(ticks)) is not None
        process = table.get(pid, int(str(ticks)) if is_exact else None)
        if process and (is_exact or _wrote(process, path, plugin)):
            return Sign(
                session,
                process,
                waiting_for=word(said.get(keys.waiting_for)),
                is_idle=keys.idle is not None and said.get(keys.idle[0]) == keys.idle[1],
                pane=word(said.get(keys.pane)),
            )
        # Without a domain, the pid may be one of a container's.
        return Sign(session, is_stale=is_here(domain) and not is_copy(path, milliseconds(said.get(keys.written_at))))
    return Sign(session)


def _wrote(process: Process, path: str, plugin: Plugin) -> bool:
    return process.runs(plugin) and process.started_at <= clock.modified_at(os.stat(path)) + SLACK
