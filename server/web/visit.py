"""One signed-in request, with the archive as its viewer may see it."""

from collections import Counter
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, get_args

from starlette.requests import Request
from starlette.responses import Response

from ...archive import Archive
from ...model import project
from ...model.filter import TEXT_FILTERS, THIS_MACHINE, Filter, FilterError
from ...model.session import LOCAL, Session, ShownState
from ...model.system import locks
from ...views.pricing.prices import Prices
from ...views.sanitizer import Sanitizer
from .addresses import address
from .rendering import render

UNREDACTED = Sanitizer(None)
PER_PAGE = 40

_MOST_CHOICES = 300
_OPTIONS = ("q", "kind", "tool", "prefix", "sort", "in")  # What a list's address holds beside its filters and page.


class PageError(Exception):
    """The page cannot be shown. The arguments are the status, a heading and some advice."""


class UnchangedError(Exception):
    """The browser already shows what would be rendered."""


def wrong_address(advice: str) -> PageError:
    return PageError(400, "That address is wrong", advice)


def wrong_value(error: FilterError) -> PageError:
    return wrong_address(f"For its “{error.name}”, {error}.")


@dataclass
class Visit:
    request: Request
    archive: Archive
    viewer: str
    prices: Prices
    _version: str | None = field(default=None, init=False)
    """A hash of what a live page depends on. The browser sends it back to ask whether the page has changed."""

    def text(self, name: str) -> str:
        return self.request.query_params.get(name, "")

    def texts(self, name: str) -> list[str]:
        """Every value of this name in the address, but for the empty ones that forms send."""
        return list(filter(None, self.request.query_params.getlist(name)))

    def number(self, name: str, digits: int = 9) -> int | None:
        if not (given := self.text(name)):
            return None
        if not (given.isascii() and given.isdigit() and len(given) <= digits and int(given)):
            raise wrong_address(f"Its “{name}” must be a number from 1 up.")
        return int(given)

    def session(self) -> Session:
        """The only way from an address to a session: messages and evidence are not guarded themselves."""
        if session := self.archive.listing.named(self.text("id"), self.text("user")):
            return session
        raise PageError(404, "No such session", "It is not in the archive, or it is not shared with you.")

    def filter(self) -> Filter:
        try:
            return Filter.parse(self._chosen(), subfolders=self.text("subfolders") != "no")
        except FilterError as error:
            raise wrong_value(error) from None

    def filter_form(self) -> dict[str, Any]:
        """The values for `filters.html`."""
        listing, chosen = self.archive.listing, self._chosen()
        sizes = Counter(self.archive.projects.by_session().values())
        names = project.short_names(sizes)
        projects = sorted((path for path, _ in sizes.most_common(_MOST_CHOICES)), key=lambda path: names[path].lower())
        users = sorted(listing.choices("owner", _MOST_CHOICES))
        choices = {
            "vendor": {vendor: vendor for vendor in sorted(listing.choices("vendor", _MOST_CHOICES))},
            "project": {path: names[path] for path in projects},
            "state": {state: state.replace("_", " ") for state in get_args(ShownState)},
            "user": {user: user for user in ([THIS_MACHINE, *users] if users and self.viewer == LOCAL else users)},
        }
        return {
            "chosen": chosen,
            "choices": choices,
            "described": [_described(name, value, names) for name in TEXT_FILTERS for value in chosen[name]],
            "project_names": names,
            "here": self._here,
            "is_here": self._is_here,
        }

    def _here(self, **changes: str | int | None) -> str:
        """This page's address with some values changed or taken out. A list starts again at its first page."""
        query = {name: self.texts(name) for name in _OPTIONS} | self._chosen()
        return address(self.request.url.path, **(query | changes))

    def _is_here(self, **values: str | None) -> bool:
        return all(self.texts(name) == ([value] if value else []) for name, value in values.items())

    def _chosen(self) -> dict[str, list[str]]:
        """The values of each filter in the address. Any of them may be repeated."""
        chosen = {name: self.texts(name) for name in TEXT_FILTERS}
        return chosen | {"subfolders": self.texts("subfolders")[-1:] if chosen["project"] else []}

    def watch(self, root: int | None) -> None:
        """Make the page live, for one family or for all. Call it before any costly work."""
        self._watch(self.archive.listing.pulse(root))

    def watch_choices(self) -> None:
        """Have the page made again only when its menus change. That suits one that is costly, or that is being read."""
        self._watch(self.archive.listing.variety())

    def _watch(self, figures: object) -> None:
        self._version = sha256(repr((figures, self._no_daemon())).encode()).hexdigest()[:16]
        if self.request.headers.get("kintail-shown") == self._version:
            raise UnchangedError

    def render(self, template: str, **values: Any) -> Response:
        return render(template, viewer=self.viewer, live_version=self._version, no_daemon=self._no_daemon(), **values)

    def _no_daemon(self) -> bool:
        return self.viewer == LOCAL and not locks.is_held(locks.DAEMON)


def _described(name: str, value: str, project_names: dict[str, str]) -> str:
    """One value of a filter, as the folded form shows it."""
    if name == "project":
        return project_names.get(value, value)
    return f"{name} {value}" if name in ("since", "until") else value
