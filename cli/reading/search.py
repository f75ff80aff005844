"""`kintail search`."""

import sys
from typing import Any, get_args

import click

from ...archive import Archive
from ...model.query import HitKind, NothingToFindError, Query, join_words
from ...views import figures, hits
from ...views.text import one_line
from .. import arguments
from ..filters import filter_from, filter_options
from ..opening import nothing_found, open_for_reading
from ..terminal import note, print_json, print_styled

_HITS_ON_A_TERMINAL = 20


@click.command("search")
@click.argument("words", nargs=-1, required=True)
@click.option(
    "--kind",
    type=click.Choice(get_args(HitKind)),
    multiple=True,
    help="Only messages of this kind, the text of this speaker, or the titles and ids of sessions.",
)
@click.option("--tool", metavar="NAME", multiple=True, help="Only the calls and results of this tool, such as Bash.")
@click.option("--prefix", is_flag=True, help="Also find the longer words that begin with each word.")
@click.option("--newest", is_flag=True, help="Put the newest hits first, and not the best.")
@filter_options
@arguments.json_option
def search_command(words: tuple[str, ...], json: bool, limit: int | None, **options: Any) -> None:
    """Find messages and sessions that hold all the WORDS.

    Words are text, never query syntax. One that has several parts, such as a.py or "foo bar", is a phrase.
    A session is found by its title or its id.
    """
    query = _query(words, options)
    archive, _ = open_for_reading()
    capped = limit is None and not json and sys.stdout.isatty()
    among = filter_from(archive, options)
    with archive.reading():
        found = hits.find(archive, query, among, 0, _HITS_ON_A_TERMINAL if capped else limit)
        if json:
            print_json([hit.document() for hit in found])
        elif found:
            _print_hits(archive, found, query)
        else:
            note(nothing_found(archive, "message or session"))
        if capped and len(found) == _HITS_ON_A_TERMINAL and (total := hits.count(archive, query, among)) > len(found):
            note(f"these are {len(found)} of {total:,} hits; use --limit, a filter or more words")


def _query(words: tuple[str, ...], options: dict[str, Any]) -> Query:
    kinds, tools, prefix, newest = (options[name] for name in ("kind", "tool", "prefix", "newest"))
    try:
        return Query.parse(join_words(words), kinds=kinds, tools=tools, prefix=prefix, newest=newest)
    except NothingToFindError as error:
        raise click.UsageError(str(error)) from None


def _print_hits(archive: Archive, found: list[hits.Hit], query: Query) -> None:
    from rich.text import Text

    from ..rows import short_id

    wanted = hits.pattern(query.words, prefix=query.prefix)
    for hit in found:
        family = filter(None, (hits.family_head(archive, hit.session), hit.session))
        names = " > ".join(session.heading or session.vendor for session in family)
        about = one_line(f"{figures.local_time(hit.at)} {hit.what}, in: {names}")
        body = Text(f"  {one_line(hit.snippet)}")
        body.highlight_regex(wanted, "bold yellow")
        print_styled([Text.assemble((short_id(archive, hit.session), "cyan"), (f"  {about}", "dim")), body])
