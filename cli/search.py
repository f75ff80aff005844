"""`kintail search`."""

import re
import sys
from collections.abc import Iterator
from functools import cache
from typing import Any

import click

from ..archive import Archive
from ..archive.messages import StoredMessage
from ..archive.search import searchable
from ..importer.texts import Texts
from ..model import clock
from ..model.session import Session
from . import arguments, figures
from .terminal import note, one_line, print_json, print_styled

_BEFORE, _AFTER = 60, 140  # Characters of a snippet around the match.
_HITS_ON_A_TERMINAL = 20


@click.command("search")
@click.argument("words", nargs=-1, required=True)
@arguments.filter_options
@arguments.json_option
def search_command(words: tuple[str, ...], json: bool, limit: int | None, **filters: Any) -> None:
    """Find the messages that hold all the WORDS, best first.

    Words are text, never query syntax. One that has several parts, such as a.py or "foo bar", is a phrase.
    """
    if not any(letter.isalnum() for word in words for letter in word):
        raise click.UsageError("only letters and digits are indexed; give a word that has some")
    archive, _ = arguments.start()
    capped = limit is None and not json and sys.stdout.isatty()
    among = arguments.filter_from(archive, filters)
    with archive.reading():
        hits = archive.search.find(words, among, _HITS_ON_A_TERMINAL + 1 if capped else limit)
        wanted = _pattern(words)
        found = list(_snippets(archive, hits[:_HITS_ON_A_TERMINAL] if capped else hits, wanted))
        if json:
            session = cache(archive.listing.get)
            print_json([_document(session(hit.session), hit, snippet) for hit, snippet in found])
        elif found:
            _print_hits(archive, found, wanted)
        else:
            note(arguments.nothing_found(archive, "message"))
    if len(found) < len(hits):
        note("there are more matches; use --limit, a filter or more words")


def _pattern(words: tuple[str, ...]) -> re.Pattern[str]:
    """Finds the words much as the index does, which ignores what stands between their parts."""
    phrases = (r"[\W_]+".join(map(re.escape, re.findall(r"[^\W_]+", word))) for word in words)
    return re.compile("|".join(rf"(?<![a-z0-9]){phrase}(?![a-z0-9])" for phrase in phrases if phrase), re.IGNORECASE)


def _snippets(
    archive: Archive, hits: list[StoredMessage], wanted: re.Pattern[str]
) -> Iterator[tuple[StoredMessage, str]]:
    texts, snippets = Texts(archive), dict[int, str]()
    for hit in sorted(hits, key=lambda hit: hit.position):  # Neighbours share a chunk.
        text = searchable(hit.kind, texts.of(hit).text)
        match = wanted.search(text)
        start, end = (max(match.start() - _BEFORE, 0), match.end() + _AFTER) if match else (0, _AFTER)
        snippets[hit.id] = "…" * (start > 0) + " ".join(text[start:end].split()) + "…" * (end < len(text))
    return ((hit, snippets[hit.id]) for hit in hits)


def _document(session: Session, hit: StoredMessage, snippet: str) -> dict[str, Any]:
    at = clock.rfc3339(hit.at)
    return {
        "session": session.label,
        "user": session.owner or None,
        "snippet": snippet,
        "role": hit.role,
        "kind": hit.kind,
        "at": at,
        "inherited": hit.inherited,
    }


def _print_hits(archive: Archive, found: list[tuple[StoredMessage, str]], wanted: re.Pattern[str]) -> None:
    from rich.text import Text

    from .rows import short_id

    for hit, snippet in found:
        session = archive.listing.get(hit.session)
        what = hit.role if hit.kind == "text" else hit.kind
        about = one_line(
            f"{figures.local_time(hit.at)} {what}, in: {session.title or session.prompt or session.vendor}"
        )
        body = Text(f"  {one_line(snippet)}")
        body.highlight_regex(wanted, "bold yellow")
        print_styled([Text.assemble((short_id(archive, session), "cyan"), (f"  {about}", "dim")), body])
