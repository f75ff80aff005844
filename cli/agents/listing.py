"""`kintail list`."""

import sys
from typing import Any

import click

from ...archive import Archive
from ...model.session import Session
from ...views import figures
from ...views.documents import session_document
from .. import arguments
from ..filters import filter_from, filter_options
from ..opening import nothing_found, open_for_reading
from ..terminal import note, print_json, print_styled

FAMILIES_ON_A_TERMINAL = 20


@click.command("list")
@filter_options
@arguments.json_option
def list_command(json: bool, limit: int | None, **filters: Any) -> None:
    """List sessions, children included, newest first."""
    archive, _ = open_for_reading()
    among = filter_from(archive, filters)
    with archive.reading():
        sessions = archive.listing.matching(among, limit)
        if json:
            print_json([session_document(archive, session) for session in sessions])
        elif not sessions:
            note(nothing_found(archive, "session"))
        else:
            families = list(dict.fromkeys(session.root for session in sessions))
            shown = set(families[: FAMILIES_ON_A_TERMINAL if limit is None and sys.stdout.isatty() else None])
            _print_table(archive, [session for session in sessions if session.root in shown])
            note_older(len(families) - len(shown))


def note_older(hidden: int) -> None:
    if hidden:
        note(f"{hidden:,} older {'family is' if hidden == 1 else 'families are'} not shown; use --limit, or a filter")


def _print_table(archive: Archive, sessions: list[Session]) -> None:
    from rich.text import Text

    from ...views.at_work import at_work_below
    from ..rows import DESCRIPTION, PLAIN, SPARE, aligned, describe, short_id

    rows = [
        [
            Text(heading, "bold")
            for heading in ("ID", "PARENT", "ACTIVE", "ROLE", "TITLE", "STATE", "TIME", "TOKENS", "")
        ]
    ]
    below = at_work_below(archive)
    for session in sessions:
        parent = short_id(archive, archive.listing.get(session.parent)) if session.parent else "-"
        active = figures.local_time(session.active_at)
        place = Text(short_id(archive, session), "cyan"), Text(parent, "dim"), Text(active, "dim")
        rows.append([*place, *describe(session, below.get(session.id))])
    print_styled(aligned(rows, (PLAIN, PLAIN, SPARE, *DESCRIPTION)))
