"""`kintail usage`."""

import sys
from typing import Any, get_args

import click

from ...archive import Archive
from ...model import project
from ...views import figures
from ...views.pricing.prices import Prices
from ...views.spreadsheet import as_csv
from ...views.text import one_line
from ...views.usage import Group, Grouping, Report, report
from .. import arguments
from ..filters import filter_from, filter_options
from ..opening import nothing_found, open_for_reading
from ..terminal import note, print_json, print_styled, write

_HEADINGS = ("COST", "SUBAGENTS", "INPUT", "CACHE READ", "CACHE WRITE", "OUTPUT", "SESSIONS")
_BLANKS: dict[Grouping, str] = {"agent": "(none)", "user": "(this machine)"}
_MOST_NOTES = 10


@click.command("usage")
@click.option(
    "--by",
    type=click.Choice(get_args(Grouping)),
    multiple=True,
    default=["day"],
    help="What a row is: a day, unless given. Repeat it for a row per combination.",
)
@filter_options
@click.option("--csv", is_flag=True, help="Print the rows for a spreadsheet.")
@arguments.json_option
def usage_command(by: tuple[Grouping, ...], csv: bool, json: bool, limit: int | None, **filters: Any) -> None:
    """Add up tokens and their cost at list prices, with the subagents' share of the tokens.

    Days are local. With --since or --until, only the responses in that time count.
    A cost with ~ holds a guess, and one with + leaves something out.
    """
    if csv and json:
        raise click.UsageError("give only one of --csv and --json")
    archive, settings = open_for_reading()
    among = filter_from(archive, filters)
    with archive.reading():
        found = report(archive, Prices(settings.prices), among, *by)
        groups = found.groups[:limit]
        if json:
            print_json(found.summary() | {"rows": [group.document() for group in groups]})
            return
        if csv:
            write(as_csv(found.columns, map(Group.document, groups)).encode())
        elif found.groups:
            _print_table(archive, found, groups)
        elif not found.unmetered_sessions:
            note(nothing_found(archive, "usage"))
    _print_notes(found)


def _print_notes(found: Report) -> None:
    notes = found.notes
    for text in notes[:_MOST_NOTES]:
        note(text)
    if notes[_MOST_NOTES:]:
        note(f"and {len(notes) - _MOST_NOTES} more, which --json lists")
    if found.total.all.caveats:
        note(
            "~ marks a guess, and + a sum that leaves something out; rates can be given under [prices] in the settings"
        )


def _print_table(archive: Archive, found: Report, groups: list[Group]) -> None:
    from rich.text import Text

    from ..rows import FIGURE, PLAIN, SPARE_FIGURE, Column, aligned, short_id

    # A terminal would cut a long path before the project's name.
    paths = {path for group in groups if (path := group.keys.get("project"))}
    short = project.short_names(paths) if sys.stdout.isatty() else {}

    def name(group: Group, by: Grouping) -> Text:
        session = group.standing_for.get(by)
        shown = short_id(archive, session) if session else group.keys[by] or _BLANKS.get(by, "(not recorded)")
        return Text(one_line(short.get(shown, shown) if by == "project" else shown), "cyan")

    titled = "title" in found.columns
    rows = [[Text(heading, "bold") for heading in (*map(str.upper, found.by), "TITLE" * titled, *_HEADINGS)]]
    for group in groups:
        title = one_line(group.session.heading or "") if group.session else ""
        rows.append([*(name(group, by) for by in found.by), Text(title), *map(Text, _figures(group))])
    rows.append([Text(cell, "bold") for cell in ("total", *[""] * len(found.by), *_figures(found.total))])
    names = [PLAIN if by in ("session", "tree", "day") else Column(narrowest=12, comfortable=40) for by in found.by]
    numbers = (FIGURE, FIGURE, FIGURE, SPARE_FIGURE, SPARE_FIGURE, FIGURE, FIGURE)
    print_styled(aligned(rows, (*names, Column(False, 60, 12, 24), *numbers)))


def _figures(group: Group) -> list[str]:
    spend = group.all
    tokens = (spend.input_tokens, spend.cache_read_tokens, spend.cache_write_tokens, spend.output_tokens)
    return [spend.price, f"{group.subagent_share:.0%}", *map(figures.scaled, tokens), f"{len(group.sessions):,}"]
