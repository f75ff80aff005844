"""`kintail search`."""

import re
import sys
from functools import cache
from typing import Any

import click

from ..archive import Archive
from ..archive.messages import StoredMessage
from ..views import figures
from ..views.hits import NOTHING_TO_FIND, can_be_found, hit_document, pattern, with_snippets
from . import arguments
from .filters import filter_from, filter_options
from .terminal import note, one_line, print_json, print_styled

_HITS_ON_A_TERMINAL = 20


@click.command("search")
@click.argument("words", nargs=-1, required=True)
@filter_options
@arguments.json_option
def search_command(words: tuple[str, ...], json: bool, limit: int | None, **filters: Any) -> None:
    """Find the messages that hold all the WORDS, best first.

    Words are text, never query syntax. One that has several parts, such as a.py or "foo bar", is a phrase.
    """
    if not can_be_found(words):
        raise click.UsageError(NOTHING_TO_FIND)
    archive, _ = arguments.start_reading()
    capped = limit is None and not json and sys.stdout.isatty()
    among = filter_from(archive, filters)
    with archive.reading():
        hits = archive.search.find(words, among, _HITS_ON_A_TERMINAL + 1 if capped else limit)
        wanted = pattern(words)
        found = with_snippets(archive, hits[:_HITS_ON_A_TERMINAL] if capped else hits, wanted)
        if json:
            session = cache(archive.listing.get)
            print_json([hit_document(session(hit.session), hit, snippet) for hit, snippet in found])
        elif found:
            _print_hits(archive, found, wanted)
        else:
            note(arguments.nothing_found(archive, "message"))
    if len(found) < len(hits):
        note("there are more matches; use --limit, a filter or more words")


def _print_hits(archive: Archive, found: list[tuple[StoredMessage, str]], wanted: re.Pattern[str]) -> None:
    from rich.text import Text

    from .rows import short_id

    for hit, snippet in found:
        session = archive.listing.get(hit.session)
        what = (hit.role if hit.kind == "text" else hit.kind) + " (undone)" * hit.undone
        about = one_line(
            f"{figures.local_time(hit.at)} {what}, in: {session.title or session.prompt or session.vendor}"
        )
        body = Text(f"  {one_line(snippet)}")
        body.highlight_regex(wanted, "bold yellow")
        print_styled([Text.assemble((short_id(archive, session), "cyan"), (f"  {about}", "dim")), body])
