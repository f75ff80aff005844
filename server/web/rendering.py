"""Render the pages' templates as responses."""

from datetime import timedelta
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, cast

import jinja2
from starlette.responses import HTMLResponse

from ...model import clock
from ...views import figures
from ...views.conversation.html import environment
from ...views.usage import adds_to_cost
from . import addresses

# What `base.html` reads, unless a page gives its own.
_FRAME: dict[str, Any] = {
    "viewer": None,
    "live_version": None,
    "no_daemon": False,
    "words": "",
    "section": "",
    "chosen": {},
    "options": {},
}


def render(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(_environment().get_template(template).render(_FRAME | values), status)


def problem(status: int, title: str, advice: str, viewer: str | None = None) -> HTMLResponse:
    return render("problem.html", status, title=title, advice=advice, viewer=viewer)


@cache
def _environment() -> jinja2.Environment:
    made = environment(Path(__file__).parent / "templates")
    made.auto_reload = False
    cast(dict[str, Any], made.filters).update(
        counted=figures.counted,
        duration=figures.duration,
        folder_name=_folder_name,
        when=_when,
    )
    cast(dict[str, Any], made.globals).update(
        about=addresses.about,
        address=addresses.address,
        at_message=addresses.at_message,
        adds_to_cost=adds_to_cost,
        start_of_last_days=_start_of_last_days,
    )
    return made


def _folder_name(folder: str | None) -> str:
    return PurePosixPath(folder).name or folder if folder else ""


def _start_of_last_days(days: int) -> str:
    """The first of so many days that end with today."""
    return str(clock.local_date(clock.now()) - timedelta(days=days - 1))


def _when(at: int | None) -> str:
    this_year = figures.local_time(at, "%Y") == figures.local_time(clock.now(), "%Y")
    return figures.local_time(at, "%b %d, %H:%M" if this_year else "%b %d, %Y")
