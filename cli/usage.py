"""`kintail usage`."""

from typing import Any, get_args

import click

from ..archive import Archive
from ..views import figures
from ..views.documents import Document
from ..views.pricing.prices import Prices
from ..views.spreadsheet import as_csv
from ..views.usage import Group, Grouping, Report, report
from . import arguments
from .filters import filter_from, filter_options
from .terminal import note, one_line, print_json, print_styled, write

_HEADINGS = ("COST", "SUBAGENTS", "INPUT", "CACHE READ", "CACHE WRITE", "OUTPUT", "SESSIONS")


@click.command("usage")
@click.option("--by", type=click.Choice(get_args(Grouping)), default="day", show_default=True, help="What a row is.")
@filter_options
@click.option("--csv", is_flag=True, help="Print the rows for a spreadsheet.")
@arguments.json_option
def usage_command(by: Grouping, csv: bool, json: bool, limit: int | None, **filters: Any) -> None:
    """Add up tokens and their cost at list prices, with the subagents' share of the tokens.

    Days are local. With --since, only the responses since then count. A + means that some work is unpriced.
    """
    if csv and json:
        raise click.UsageError("give only one of --csv and --json")
    archive, settings = arguments.start()
    among = filter_from(archive, filters)
    with archive.reading():
        found = report(archive, Prices(settings.prices), among, by)
        rows = [_document(by, group, found) for group in found.groups[:limit]]
        unpriced = found.unpriced_models
        if json:
            print_json({"by": by, "rows": rows, "total": found.total.document(), "unpriced_models": unpriced})
            return
        if csv:
            write(as_csv(list(_document(by, found.total, found)), rows).encode())
        elif found.groups:
            _print_table(archive, by, found.groups[:limit], found.total)
        else:
            note(arguments.nothing_found(archive, "usage"))
    if unpriced:
        tokens = figures.scaled(found.total.all.unpriced_tokens)
        note(f"{tokens} tokens are unpriced, of {', '.join(unpriced)}; give rates under [prices] in the settings")


def _document(by: Grouping, group: Group, found: Report) -> Document:
    about: Document = {}
    if by in ("session", "tree"):
        about = {"title": group.session and (group.session.title or group.session.prompt)}
    elif by == "model":
        about = {"priced_as": found.priced_as.get(group.key)}
    return {by: group.key, **about, **group.document()}


def _print_table(archive: Archive, by: Grouping, groups: list[Group], total: Group) -> None:
    from rich.text import Text

    from .rows import FIGURE, PLAIN, SPARE_FIGURE, Column, aligned, short_id

    titled = by in ("session", "tree")
    rows = [[Text(heading, "bold") for heading in (by.upper(), "TITLE" * titled, *_HEADINGS)]]
    for group in groups:
        session = group.session
        name = short_id(archive, session) if session else one_line(group.key or "(not recorded)")
        title = one_line(session.title or session.prompt or "") if session else ""
        rows.append([Text(name, "cyan"), Text(title), *map(Text, _figures(group))])
    rows.append([Text(cell, "bold") for cell in ("total", "", *_figures(total))])
    name, title = PLAIN if titled else Column(narrowest=12, comfortable=40), Column(False, 60, 12, 24)
    print_styled(aligned(rows, (name, title, FIGURE, FIGURE, FIGURE, SPARE_FIGURE, SPARE_FIGURE, FIGURE, FIGURE)))


def _figures(group: Group) -> list[str]:
    spend = group.all
    tokens = (spend.input_tokens, spend.cache_read_tokens, spend.cache_write_tokens, spend.output_tokens)
    return [spend.price, f"{group.subagent_share:.0%}", *map(figures.scaled, tokens), f"{len(group.sessions):,}"]
