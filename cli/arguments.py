"""The options and value types that several commands share."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import click

from ..archive.database import NO_LIMIT
from ..model.filter import FilterError, parse_moment
from .completion import SessionId

F = TypeVar("F", bound=Callable[..., Any])

SESSION_ID = SessionId()


class _Count(click.ParamType[int]):
    """A whole number from 0 up. One beyond what a database takes is as good as no limit."""

    name = "count"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if (count := click.INT.convert(value, param, ctx)) < 0:
            self.fail("give a number from 0 up")
        return min(count, NO_LIMIT)


json_option = click.option("--json", is_flag=True, help="Print one JSON document.")
yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
limit_option = click.option("--limit", type=_Count(), metavar="N", help="Print at most this many.")


class Moment(click.ParamType[int]):
    name = "date"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            return parse_moment(str(value), self.name)
        except FilterError as error:
            self.fail(str(error))


def absolute(folder: str) -> str:
    return os.path.abspath(os.path.expanduser(folder))
