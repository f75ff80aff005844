"""Show the user what a command is about to do, and ask."""

import sys
from collections.abc import Iterable

import click

from ..model.errors import KintailError
from .terminal import inert_line

_NAMED = 20  # Lines of each kind. `--json` gives all.


def confirm(preview: Iterable[str], question: str, verb: str = "removed") -> None:
    for line in preview:
        print(inert_line(line), file=sys.stderr, flush=True)  # `note` would drop its indent.
    if not sys.stdin.isatty():
        raise KintailError(f"there is no terminal to ask on, so nothing was {verb}; add --yes to go ahead")
    click.confirm(question, abort=True, err=True)


def capped(lines: Iterable[str]) -> list[str]:
    every = list(lines)
    return every[:_NAMED] + [f"  and {len(every) - _NAMED:,} more"] * (len(every) > _NAMED)
