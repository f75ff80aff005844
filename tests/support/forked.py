"""Run the `kintail` command in a real process, forked from one that has already imported it.

Starting Python and importing is most of a short command, and the tests run thousands.
"""

import atexit
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

COMMAND = str(Path(sys.executable).with_name("kintail"))

_PATIENCE = 100
_READ_AT_START = ("PYTHON", "LANG", "LC_")
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["pytest", "forked", "preloaded"])
_usual_start = None
"""The variables that Python read as the server of forks started. None if there is no such server."""


def start():
    """Call it while the environment is the usual one."""
    global _usual_start
    if "KINTAIL_TEST_NO_FORKS" in os.environ:  # The live tests end every process after each test, this server too.
        return
    _usual_start = _start_variables()
    with patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parent)):  # The server does not get `sys.path`.
        forkserver.ensure_running()


def run(words, stdin):
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        streams[0].write_bytes(stdin)
        with running(words, os.environ, *streams) as process:
            process.wait(_PATIENCE)
        return subprocess.CompletedProcess([COMMAND, *words], process.returncode, *map(Path.read_bytes, streams[1:]))


@contextmanager
def running(words, environment, *streams):
    """The command, until the block ends. `streams` are the paths of its input, and of the two files that it adds to.

    A test that changes how Python starts, as by installing a plugin, gets a new interpreter.
    """
    for output in streams[1:]:
        output.touch()
    if _start_variables() != _usual_start:
        with open(streams[0]) as stdin, open(streams[1], "a") as stdout, open(streams[2], "a") as stderr:
            process = subprocess.Popen([COMMAND, *words], env=environment, stdin=stdin, stdout=stdout, stderr=stderr)
    else:
        process = _Fork(words, dict(environment), streams)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


class _Fork:
    """As much of a `Popen` as the tests use."""

    def __init__(self, words, environment, streams):
        self._process = _FORKS.Process(target=_be_the_command, args=(words, environment, streams))
        self._process.start()
        self.pid, self.kill, self.terminate = self._process.pid, self._process.kill, self._process.terminate

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        self._process.join(timeout)
        assert self.poll() is not None, "the command did not end"
        return self.poll()

    def send_signal(self, number):
        os.kill(self.pid, number)


def _start_variables():
    return {name: value for name, value in os.environ.items() if name.startswith(_READ_AT_START)}


def _be_the_command(words, environment, streams):
    from kintail.cli.main import main

    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY), number)
    sys.stdin, sys.argv = os.fdopen(0, closefd=False), [COMMAND, *words]
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # A fork ends without them.
