"""Read the command line, and run the benchmark again with an empty environment and no network but loopback."""

import argparse
import compileall
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from . import REPOSITORY

_LOOPBACK_ONLY = 'ip link set lo up && exec env -i PATH="$PATH" LANG=C.UTF-8 TERM=dumb "$@"'


def positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise ValueError(text)
    return float(text)


def count(text: str) -> int:
    return int(positive(str(int(text))))


def parse(parser: argparse.ArgumentParser, measures: Collection[str]) -> argparse.Namespace:
    parser.formatter_class = argparse.ArgumentDefaultsHelpFormatter
    parser.add_argument("measures", nargs="*", help=f"any of {', '.join(measures)}; all if none is named")
    parser.add_argument("--scratch", default=tempfile.gettempdir(), help="where to work; a real disk, not tmpfs")
    parser.add_argument("--json", action="store_true", help="print the table as JSON")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_intermixed_args()
    if unknown := set(given.measures) - set(measures):
        parser.error(f"{', '.join(sorted(unknown))} is not among {', '.join(measures)}")
    if not os.path.isdir(given.scratch):
        parser.error(f"{given.scratch} is not a folder")
    given.measures = [name for name in measures if name in (given.measures or measures)]
    return given


def isolate(given: argparse.Namespace, *options: str) -> None:
    """Replace this process by one in a network namespace. `options` pass on what was read from the environment."""
    if not (shutil.which("unshare") and shutil.which("ip")):
        sys.exit("the benchmarks need Linux, with `unshare` (util-linux) and `ip` (iproute2) on PATH")
    for package in REPOSITORY.glob("*/__init__.py"):
        compileall.compile_dir(package.parent, quiet=1)
    again = [sys.executable, "-B", *sys.argv, *options, f"--scratch={os.path.abspath(given.scratch)}", "--isolated"]
    namespace = ["--net"] if os.geteuid() == 0 else ["--net", "--map-root-user"]
    os.execvp("unshare", ["unshare", *namespace, "sh", "-c", _LOOPBACK_ONLY, "isolated", *again])


@contextmanager
def scratch_folder(given: argparse.Namespace) -> Iterator[Path]:
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    if routes or "HOME" in os.environ:
        sys.exit("not isolated; leave out --isolated")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that daemons and gigabytes are cleared away.
    with tempfile.TemporaryDirectory(prefix="kintail-bench-", dir=given.scratch) as folder:
        os.environ["HOME"] = folder
        yield Path(folder).resolve()
