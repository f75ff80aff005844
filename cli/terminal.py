"""Printing. Whatever a transcript holds, it reaches the terminal as inert text."""

import os
import re
import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import orjson

from ..views.text import inert, one_line

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

_ACTIVE_IN_JSON = re.compile(b"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xaa-\xae]|\xe2\x81[\xa6-\xa9]")


def as_json(document: Any, *, indent: bool = False) -> bytes:
    encoded = orjson.dumps(document, option=orjson.OPT_INDENT_2 if indent else 0)
    return encoded if encoded.isascii() and b"\x7f" not in encoded else _ACTIVE_IN_JSON.sub(_escape, encoded)


def _escape(found: re.Match[bytes]) -> bytes:
    return b"\\u%04x" % ord(found[0].decode())


def print_json(document: Any, *, compact: bool = False) -> None:
    write(as_json(document, indent=not compact and sys.stdout.isatty()), b"\n")


def write(*pieces: bytes) -> None:
    write_all(pieces)


def write_all(pieces: Iterable[bytes]) -> None:
    sys.stdout.buffer.writelines(pieces)
    sys.stdout.buffer.flush()


def inert_line(text: str) -> str:
    """The text as one inert line. Unlike `one_line`, it keeps the spaces."""
    return inert(text.replace("\n", " "))


def say(*lines: str) -> None:
    write("".join(f"{inert_line(line)}\n" for line in lines).encode())


def report(document: Any, json: bool, *lines: str) -> None:
    """Print a command's result: the document with `--json`, and otherwise the lines."""
    if json:
        print_json(document)
    else:
        say(*lines)


def first_few(names: Sequence[str], most: int) -> str:
    """The first names, and a count of the rest."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def note(text: str) -> None:
    """One line on standard error."""
    print(one_line(text), file=sys.stderr, flush=True)


@cache
def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def is_styled() -> bool:
    """Whether standard output is shown as on a terminal. For a plain pipe, the console is not even loaded."""
    may_be = sys.stdout.isatty() or "FORCE_COLOR" in os.environ or "TTY_COMPATIBLE" in os.environ
    return may_be and console().is_terminal


def print_styled(lines: Iterable["Text"]) -> None:
    """Print lines that are inert already, with their styles only on a terminal."""
    styled = is_styled()
    for line in lines:
        if styled:
            console().print(line)
        else:
            sys.stdout.buffer.write(f"{line.plain}\n".encode())
    sys.stdout.buffer.flush()


@contextmanager
def progress(label: str, *, in_bytes: bool = True) -> Generator[Callable[[int, int | None], None]]:
    """A bar on standard error, if that is a terminal. Call what it yields with the amount done and the total."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich import progress as bars

    amount = bars.DownloadColumn() if in_bytes else bars.TextColumn("{task.completed:,.0f} lines")
    columns = (bars.TextColumn(label), bars.BarColumn(), amount, bars.TimeElapsedColumn())
    with bars.Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
