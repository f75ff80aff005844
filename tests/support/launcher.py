"""Run kintail's real entry point in a process whose surroundings are at fault.

    launcher.py [FAULT...] -- WORD...
    launcher.py --forking       Each line of input is a JSON list: a home, a log, and arguments as above.

Forking saves loading Python for each of many runs. It prints each child's process id, and then its exit status.
"""

import argparse
import ctypes
import errno
import gc
import importlib
import itertools
import json
import os
import signal
import struct
import sys
import time

from kintail.cli.main import main


def kill_at(number):
    """Die just before the numbered commit or request, which is also just after the one before."""
    from kintail.archive.engines.sqlite import SQLite
    from kintail.uploader.http import Transport

    points, rows, send, writing = itertools.count(1), SQLite.rows, Transport.send, {}

    def point(name):
        if next(points) == number:
            os.write(2, f"killed before {name}\n".encode())
            os.kill(os.getpid(), signal.SIGKILL)

    def counting_rows(self, sql, *values):
        if sql.startswith("BEGIN"):
            writing[self] = sql != "BEGIN"
        elif sql == "COMMIT" and writing[self]:
            point("commit")
        return rows(self, sql, *values)

    async def counting_send(self, call):
        point("request")
        return await send(self, call)

    SQLite.rows, Transport.send = counting_rows, counting_send


def log_requests():
    """Also those that reach no server."""
    from kintail.uploader.http import Transport

    send = Transport.send

    async def logging_send(self, call):
        reply = await send(self, call)
        os.write(2, f"request made: {reply.problem}\n".encode())
        return reply

    Transport.send = logging_send


def bend_clocks(path, frozen):
    """The file holds the seconds to add to the wall clock, and to the monotonic one."""
    descriptor, wall, monotonic = os.open(path, os.O_RDONLY), time.time_ns, time.monotonic
    if frozen:
        wall, monotonic = itertools.repeat(wall()).__next__, itertools.repeat(monotonic()).__next__

    def offsets():
        return struct.unpack("dd", os.pread(descriptor, 16, 0))

    time.time_ns = lambda: wall() + int(offsets()[0] * 1e9)
    time.time = lambda: time.time_ns() / 1e9
    time.monotonic = lambda: monotonic() + offsets()[1]


def silence_events():
    """An observer that is not inotify and says nothing, like that of macOS about a file held open."""
    from watchdog import observers
    from watchdog.observers.api import BaseObserver, EventEmitter

    class Silent(EventEmitter):
        def queue_events(self, timeout):
            self.stopped_event.wait()

    observers.Observer = lambda: BaseObserver(Silent)


def limit_watches(most):
    from watchdog.observers import inotify_c

    add, calls = inotify_c.inotify_add_watch, itertools.count()

    def refusing(*arguments):
        if next(calls) < most:
            return add(*arguments)
        ctypes.set_errno(errno.ENOSPC)
        return -1

    inotify_c.inotify_add_watch = refusing


def launch(arguments):
    parser = argparse.ArgumentParser()
    parser.add_argument("--kill-at", type=int)
    parser.add_argument("--log-requests", action="store_true")
    parser.add_argument("--clocks")
    parser.add_argument("--frozen", action="store_true", help="the clocks move only as their file says")
    parser.add_argument("--no-events", action="store_true")
    parser.add_argument("--watches", type=int)
    parser.add_argument("words", nargs="+")
    given = parser.parse_args(arguments)
    if given.clocks:
        bend_clocks(given.clocks, given.frozen)
    if given.kill_at:
        kill_at(given.kill_at)
    if given.log_requests:
        log_requests()
    if given.no_events:
        silence_events()
    if given.watches is not None:
        limit_watches(given.watches)
    sys.argv = ["kintail", *given.words]
    main()


def fork_for_each_line():
    for module in ("kintail.cli.capture.capturing", "kintail.daemon.main", "kintail.uploader.push"):
        importlib.import_module(module)
    anyio = importlib.import_module("anyio")
    anyio.run(anyio.sleep, 0)
    assert importlib.import_module("kintail.vendors").PLUGINS
    gc.freeze()
    for home, log, *arguments in map(json.loads, sys.stdin):
        if not (child := os.fork()):
            os.environ["HOME"] = home
            os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT), 1)
            os.dup2(1, 2)
            try:
                launch(arguments)
            except SystemExit as ending:
                os._exit(ending.code)
        print(child, flush=True)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    fork_for_each_line() if sys.argv[1:] == ["--forking"] else launch(sys.argv[1:])
