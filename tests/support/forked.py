"""Run the `kintail` command in a real process, forked from one that has already imported it.

Starting Python and importing is most of a short command, and the tests run thousands.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

COMMAND = str(Path(sys.executable).with_name("kintail"))

_PATIENCE = 100
_READ_AT_START = ("PYTHON", "LANG", "LC_")
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["pytest", "forked", "preloaded"])
_usual_start = {}
_IS_OFF = "KINTAIL_TEST_NO_FORKS" in os.environ  # The live tests end every process after each test, this server too.


def start():
    """Call it while the environment is the usual one."""
    if _IS_OFF:
        return
    _usual_start.update(_start_variables())
    with patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parent)):  # The server does not get `sys.path`.
        forkserver.ensure_running()


def run(words, stdin):
    """A test that changes how Python starts, as by installing a plugin, gets a new interpreter."""
    if _IS_OFF or _start_variables() != _usual_start:
        return subprocess.run([COMMAND, *words], input=stdin, capture_output=True, timeout=_PATIENCE, check=False)
    with tempfile.TemporaryDirectory() as folder:
        return _fork(words, stdin, Path(folder))


def _start_variables():
    return {name: value for name, value in os.environ.items() if name.startswith(_READ_AT_START)}


def _fork(words, stdin, folder):
    streams = [folder / name for name in ("in", "out", "err")]
    streams[0].write_bytes(stdin)
    process = _FORKS.Process(target=_be_the_command, args=(words, dict(os.environ), streams))
    process.start()
    process.join(_PATIENCE)
    process.kill()
    return subprocess.CompletedProcess([COMMAND, *words], process.exitcode, *map(Path.read_bytes, streams[1:]))


def _be_the_command(words, environment, streams):
    from kintail.cli.main import main

    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT if number else os.O_RDONLY), number)
    sys.stdin, sys.argv = os.fdopen(0, closefd=False), [COMMAND, *words]
    main()
