"""`kintail show`."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from ..archive import Archive
from ..archive.messages import StoredMessage
from ..importer.message_text import Texts
from ..model.facts import Message
from ..model.session import Session
from ..views import figures
from ..views.documents import message_document, session_document
from . import arguments
from .following import changes
from .terminal import as_json, inert, one_line, print_json, print_styled

if TYPE_CHECKING:
    from rich.text import Text

_FOLDED_LINES = 12
_FOLDED_CHARACTERS = 1500
_ROLE_STYLES = {"user": "bold green", "assistant": "bold blue", "tool": "bold magenta", "system": "bold dim"}


@click.command("show")
@click.argument("session_id", metavar="ID", type=arguments.SESSION_ID)
@click.option("-f", "--follow", is_flag=True, help="Go on printing messages as they arrive.")
@click.option("--full", is_flag=True, help="On a terminal, do not fold tool output, harness text or inherited history.")
@arguments.json_option
def show_command(session_id: str, follow: bool, full: bool, json: bool) -> None:
    """Print a session's conversation."""
    archive, _ = arguments.start_reading()
    session = arguments.archived(archive, session_id)
    if json and not follow:
        with archive.reading():
            sys.stdout.buffer.writelines(json_pieces(archive, session))
        sys.stdout.buffer.flush()
        return
    if json:
        print_json({"session": session_document(archive, session)}, compact=True)
    else:
        print_styled(_heading(archive, session))
    fold, texts, newest = not full and sys.stdout.isatty(), Texts(archive), 0
    with suppress(*([KeyboardInterrupt] if follow else [])):
        for _ in changes(archive, at_least_every=60) if follow else [None]:
            for stored in archive.messages.of_session(session.id, after=newest):
                newest = max(newest, stored.id)
                if json:
                    print_json(message_document(stored, texts.of(stored)), compact=True)
                else:
                    print_styled(_message(stored, texts.of(stored), fold))


def json_pieces(archive: Archive, session: Session, descendants: list[Session] | None = None) -> Iterator[bytes]:
    """Piece by piece, so that a long session is never held whole."""
    yield from _members(archive, session)
    if descendants is not None:
        yield b',"descendants":['
        for index, member in enumerate(descendants):
            yield b"," if index else b""
            yield from _members(archive, member)
            yield b"}"
        yield b"]"
    yield b"}\n"


def _members(archive: Archive, session: Session) -> Iterator[bytes]:
    """A session's object, without its closing brace."""
    texts = Texts(archive)
    yield b'{"session":%b,"messages":[' % as_json(session_document(archive, session))
    for index, stored in enumerate(archive.messages.of_session(session.id)):
        yield b",\n" if index else b"\n"
        yield as_json(message_document(stored, texts.of(stored)))
    yield b"]"


def _heading(archive: Archive, session: Session) -> list["Text"]:
    from rich.text import Text

    from .rows import DESCRIPTION, aligned, describe

    facts = {
        "started": figures.local_time(session.started_at),
        "in": session.cwd,
        "model": session.model,
        "parent": archive.listing.label(session.parent) if session.parent else None,
        "forked from": session.forked_from,
    }
    details = ", ".join(f"{name} {value}" for name, value in facts.items() if value)
    return [
        Text(one_line(session.label), "cyan"),
        *aligned([describe(session)], DESCRIPTION),
        Text(one_line(details), "dim"),
    ]


def _message(stored: StoredMessage, message: Message, fold: bool) -> list["Text"]:
    from rich.text import Text

    what = {"text": "", "thinking": " thinks", "tool_call": f" calls {message.tool}", "tool_result": " result"}
    remarks = figures.local_time(stored.at, "%H:%M:%S") + (" inherited" if stored.inherited else "")
    heading = Text.assemble(
        (one_line(message.role + what[message.kind]), _ROLE_STYLES[message.role]), (f"  {remarks}", "dim")
    )
    text = shown = message.text.rstrip()
    if fold and (stored.inherited or message.role == "system"):
        shown = text[:160].partition("\n")[0]
    elif fold and message.kind != "text":
        shown = "\n".join(text[:_FOLDED_CHARACTERS].split("\n")[:_FOLDED_LINES])
    # Indented, so that no text can pass for a heading.
    body = Text("  " + inert(shown).replace("\n", "\n  "), "" if message.role in ("user", "assistant") else "dim")
    if len(shown) < len(text):
        body.append(f" … {len(text) - len(shown):,} more characters (--full)", "italic dim")
    return [Text(), heading, body]
