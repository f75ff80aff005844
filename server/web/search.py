"""The Search page."""

from typing import NamedTuple, get_args

from starlette.responses import Response

from ...model.filter import FilterError
from ...model.query import HitKind, NothingToFindError, Query, join_words
from ...model.session import Session
from ...views import hits
from . import addresses
from .visit import PER_PAGE, Visit, wrong_value


class Row(NamedTuple):
    hit: hits.Hit
    address: str
    family: Session | None
    """For a subagent, the session that names its family."""


def show(visit: Visit) -> Response:
    archive, among, page = visit.archive, visit.filter(), visit.number("page") or 1
    visit.watch_choices()
    rows, total = list[Row](), 0
    if query := _query(visit):
        found = hits.find(archive, query, among, (page - 1) * PER_PAGE, page * PER_PAGE)
        rows = [Row(hit, _address(visit, query, hit), hits.family_head(archive, hit.session)) for hit in found]
        total = hits.count(archive, query, among)
    return visit.render(
        "search.html",
        rows=rows,
        query=query,
        words=visit.text("q").strip(),
        wanted=query and hits.pattern(query.words, prefix=query.prefix),
        kinds={kind: kind.replace("_", " ") for kind in get_args(HitKind)},
        options={name: visit.texts(name) for name in ("kind", "tool", "prefix", "sort")},
        total=total,
        page=page,
        more=total > page * PER_PAGE,
        **visit.filter_form(),
    )


def _query(visit: Visit) -> Query | None:
    """The search that the address asks for. None if no word has a letter or digit."""
    prefix, newest = visit.text("prefix") == "yes", visit.text("sort") == "newest"
    try:
        return Query.parse(
            visit.text("q"), kinds=visit.texts("kind"), tools=visit.texts("tool"), prefix=prefix, newest=newest
        )
    except NothingToFindError:
        return None
    except FilterError as error:
        raise wrong_value(error) from None


def _address(visit: Visit, query: Query, hit: hits.Hit) -> str:
    """Where the hit leads. The Session page marks whole words, so it is given those that a prefix found."""
    if not hit.message:
        return addresses.about("/session", hit.session)
    words = visit.text("q").strip()
    if query.prefix:
        words = join_words(dict.fromkeys(hits.pattern(query.words, prefix=True).findall(hit.snippet)))
    return addresses.at_message(hit.session, visit.archive.messages.index(hit.message) + 1, words)
