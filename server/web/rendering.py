"""Templates to responses."""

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


def render(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    frame = {"viewer": None, "live": None, "no_daemon": False, "words": "", "section": ""}
    return HTMLResponse(_environment().get_template(template).render(frame | values), status)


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
        about=addresses.about, address=addresses.address, at_message=addresses.at_message, adds_to_cost=adds_to_cost
    )
    return made


def _folder_name(folder: str | None) -> str:
    return PurePosixPath(folder).name or folder if folder else ""


def _when(at: int | None) -> str:
    this_year = figures.local_time(at, "%Y") == figures.local_time(clock.now(), "%Y")
    return figures.local_time(at, "%b %d, %H:%M" if this_year else "%b %d, %Y")
