"""One signed-in request, with the archive as its viewer may see it."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from typing import Any, get_args

from starlette.requests import Request
from starlette.responses import Response

from ...archive import Archive
from ...model import locks
from ...model.filter import TEXT_FILTERS, Filter, FilterError
from ...model.session import LOCAL, Session, ShownState
from ...views.pricing.prices import Prices
from ...views.sanitizer import Sanitizer
from .rendering import render

UNREDACTED = Sanitizer(None)

_MOST_CHOICES = 300


class RefusedError(Exception):
    """Its arguments are the status, a heading and some advice."""


class UnchangedError(Exception):
    """The browser already shows what would be rendered."""


@dataclass
class Visit:
    request: Request
    archive: Archive
    viewer: str
    prices: Prices
    _live: dict[str, str] | None = field(default=None, init=False)

    def text(self, name: str) -> str:
        return self.request.query_params.get(name, "")

    def number(self, name: str, digits: int = 9) -> int | None:
        if not (given := self.text(name)):
            return None
        if not (given.isascii() and given.isdigit() and len(given) <= digits and int(given)):
            raise RefusedError(400, "That address is wrong", f"Its “{name}” must be a number from 1 up.")
        return int(given)

    def session(self) -> Session:
        """The only way from an address to a session: messages and evidence are not guarded themselves."""
        if session := self.archive.listing.named(self.text("id"), self.text("user")):
            return session
        raise RefusedError(404, "No such session", "It is not in the archive, or it is not shared with you.")

    def filter(self) -> Filter:
        try:
            return Filter.parse(self._chosen(), subfolders=self.text("subfolders") != "no")
        except FilterError as error:
            raise RefusedError(400, "That address is wrong", f"For its “{error.name}”, {error}.") from None

    def filter_form(self) -> dict[str, Any]:
        among = partial(self.archive.listing.choices, limit=_MOST_CHOICES)
        projects = Counter(self.archive.projects.by_session().values()).most_common(_MOST_CHOICES)
        found = {"vendor": among("vendor"), "project": [name for name, _ in projects], "user": among("owner")}
        choices = {name: sorted(values) for name, values in found.items()} | {"state": get_args(ShownState)}
        return {"chosen": self._chosen(), "choices": choices}

    def _chosen(self) -> dict[str, list[str]]:
        """The values of each filter in the address. Any of them may be repeated."""
        query = self.request.query_params
        chosen = {name: list(filter(None, query.getlist(name))) for name in TEXT_FILTERS}
        return chosen | {"subfolders": query.getlist("subfolders")[-1:] if chosen["project"] else []}

    def watch(self, root: int | None) -> None:
        """Makes the page live, for one family or for all. Call it before any costly work."""
        pulse = self.archive.listing.pulse(root), self._no_daemon()
        self._live = {"version": sha256(repr(pulse).encode()).hexdigest()[:16]}
        if self.request.headers.get("kintail-shown") == self._live["version"]:
            raise UnchangedError

    def render(self, template: str, **values: Any) -> Response:
        return render(template, viewer=self.viewer, live=self._live, no_daemon=self._no_daemon(), **values)

    def _no_daemon(self) -> bool:
        return self.viewer == LOCAL and not locks.is_held(locks.DAEMON)
