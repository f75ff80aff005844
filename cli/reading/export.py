"""`kintail export`."""

import codecs
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from ...archive import Archive
from ...importer.maintenance.generations import raw_sources
from ...model.errors import KintailError
from ...model.session import Session
from ...model.settings import Settings
from ...model.system.saving import save_pieces
from ...views.text import inert
from .. import arguments
from ..ids import find_archived, find_session
from ..opening import open_for_reading
from ..terminal import write_all
from .conversation import json_pieces

_BY_SUFFIX = {".md": "md", ".markdown": "md", ".html": "html", ".htm": "html"}


@click.command("export")
@click.argument("session_id", metavar="ID", type=arguments.SESSION_ID)
@click.option(
    "--format",
    "form",
    type=click.Choice(["raw", "json", "md", "html", "otlp"]),
    help="raw: the archived lines. otlp: a trace. The default is json, unless FILE ends in .md or .html.",
)
@click.option("--tree", is_flag=True, help="Take all its descendants too.")
@click.option("-o", "--output", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path), help="Write here.")
@click.option("--no-redact", is_flag=True, help="md and html: leave secrets in.")
@click.option("--harness", is_flag=True, help="md: also the text that the harness injected.")
@click.option("--all-generations", is_flag=True, help="raw: also the older forms of a file that was restated.")
@click.option("--content", is_flag=True, help="otlp: include the messages, redacted.")
@click.option("--send", is_flag=True, help="otlp: post it to OTEL_EXPORTER_OTLP_ENDPOINT.")
@arguments.json_option
def export_command(
    session_id: str,
    form: str | None,
    tree: bool,
    output: Path | None,
    no_redact: bool,
    harness: bool,
    all_generations: bool,
    content: bool,
    send: bool,
    json: bool,
) -> None:
    """Write a session out: redacted as md, html or otlp, and unredacted as json or raw."""
    if (content or send) and form != "otlp":
        raise click.UsageError("--content and --send need --format otlp")
    if form == "otlp" and (no_redact or (send and output)):
        raise click.UsageError("a trace is always redacted" if no_redact else "give either --send or --output")
    if json and form not in (None, "json", "otlp"):
        raise click.UsageError("--json is the same as --format json; give only one format")
    form = form or (_BY_SUFFIX.get(output.suffix.lower(), "json") if output and not json else "json")
    archive, settings = open_for_reading()
    with archive.reading():
        session = find_session(archive, session_id) if tree else find_archived(archive, session_id)
        if form == "otlp":
            from .trace import otlp_pieces, send_trace, trace_of

            trace = trace_of(archive, settings, session, tree=tree, content=content)
            if send:
                send_trace(trace, json)
                return
            pieces = otlp_pieces(trace)
        elif form == "json":
            pieces = json_pieces(archive, session, _descendants(archive, session) if tree else None)
        elif form == "raw":
            pieces = _raw(archive, [session, *(_descendants(archive, session) if tree else ())], all_generations)
            # A damaged line can hold an escape sequence. A file or a pipe gets the bytes as they are.
            pieces = _inert(pieces) if output is None and sys.stdout.isatty() else pieces
        else:
            pieces = _rendered(archive, settings, session, form, tree, redact=not no_redact, harness=harness)
        if output is None:
            write_all(pieces)
            return
        try:
            save_pieces(output, pieces)
        except OSError as error:
            raise KintailError(f"{output} cannot be written ({error.strerror}); choose another --output") from None


def _descendants(archive: Archive, session: Session) -> list[Session]:
    members = sorted(archive.listing.subtree(session), key=lambda member: member.depth)
    return [member for member in members if member.id != session.id and member.listed]


def _raw(archive: Archive, sessions: list[Session], all_generations: bool) -> Iterator[bytes]:
    sources = {source.id: source for session in sessions for source in raw_sources(archive, session, all_generations)}
    piece = b"\n"
    for source in sources.values():
        if not piece.endswith(b"\n"):
            yield b"\n"  # A file that lacks its last newline must not run into the next.
        for piece in archive.chunks.read(source.id, 0, source.size):
            yield piece


def _inert(pieces: Iterator[bytes]) -> Iterator[bytes]:
    return (inert(text).encode() for text in codecs.iterdecode(pieces, "utf-8", "backslashreplace"))


def _rendered(
    archive: Archive, settings: Settings, session: Session, form: str, tree: bool, *, redact: bool, harness: bool
) -> Iterator[bytes]:
    from ...redaction.redactor import Redactor
    from ...views.conversation.parts import Conversation
    from ...views.pricing.prices import Prices
    from ...views.sanitizer import Sanitizer
    from ...views.usage import family_costs

    sanitizer = Sanitizer(Redactor(settings.redact) if redact else None)
    costs = family_costs(archive, Prices(settings.prices), [session.root])
    conversation = Conversation(archive, session, sanitizer, costs, tree=tree)
    if form == "html":
        from ...views.conversation.html import page

        return map(str.encode, page(conversation))
    from ...views.conversation.markdown import document

    return map(str.encode, document(conversation, harness=harness))
