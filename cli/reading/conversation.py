"""`kintail show`."""

import sys
from collections.abc import Iterator
from contextlib import suppress

import click

from ...archive import Archive
from ...importer.message_text import Texts
from ...model.errors import KintailError
from ...model.session import Session
from ...views.conversation.report import report_of
from ...views.documents import message_document, session_document
from ...views.ending import final_answer
from ...views.sanitizer import Sanitizer
from ...views.text import inert, one_line
from .. import arguments
from ..following import each_change
from ..ids import find_archived, find_session
from ..opening import open_for_reading
from ..terminal import as_json, print_json, print_styled, write, write_all


@click.command("show")
@click.argument("session_id", metavar="ID", type=arguments.SESSION_ID)
@click.option("-f", "--follow", is_flag=True, help="Go on printing messages as they arrive.")
@click.option("--full", is_flag=True, help="On a terminal, do not fold tool output, harness text or inherited history.")
@click.option("--last", is_flag=True, help="Print only its final answer.")
@arguments.json_option
def show_command(session_id: str, follow: bool, full: bool, last: bool, json: bool) -> None:
    """Print a session's conversation."""
    if last and follow:
        raise click.UsageError("--last prints one answer and cannot follow; give only one of the two")
    archive, _ = open_for_reading()
    session = find_session(archive, session_id)
    if not (session.listed or archive.calls.spawning(session)):
        session = find_archived(archive, session_id)
    with suppress(*([KeyboardInterrupt] if follow else [])):
        if last:
            _print_answer(archive, session, json)
        elif not json:
            _print_text(archive, session, follow=follow, fold=not full and sys.stdout.isatty())
        elif follow:
            _follow_json(archive, session)
        else:
            with archive.reading():
                write_all(json_pieces(archive, session))


def _print_text(archive: Archive, session: Session, *, follow: bool, fold: bool) -> None:
    from .conversation_text import Printer

    printer = Printer(archive, session.id, fold=fold)
    for _ in each_change(archive, at_least_every=60) if follow else [None]:
        with archive.reading():
            print_styled(printer.news())


def _follow_json(archive: Archive, session: Session) -> None:
    print_json({"session": session_document(archive, session)}, compact=True)
    texts, newest = Texts(archive), 0
    for _ in each_change(archive, at_least_every=60):
        for stored in archive.messages.of_session(session.id, after=newest):
            newest = max(newest, stored.id)
            print_json(message_document(stored, texts.of(stored)), compact=True)


def _print_answer(archive: Archive, session: Session, json: bool) -> None:
    with archive.reading():
        if not (stored := final_answer(archive, session)):
            state = session.state.replace("_", " ") if session.listed else "missing"
            reason = f" ({one_line(session.reason)})" if session.reason else ""
            raise KintailError(
                f"{session.label} has no final answer: its state is {state}{reason}; leave out --last to see its work"
            )
        answer = Texts(archive).of(stored)
        if json:
            print_json({"session": session_document(archive, session), "messages": [message_document(stored, answer)]})
        else:
            write(f"{inert(answer.text).rstrip()}\n".encode())


def json_pieces(archive: Archive, session: Session, descendants: list[Session] | None = None) -> Iterator[bytes]:
    """The JSON of `show` and `export`, in pieces, so that a long session is never held whole."""
    yield from _unclosed_object(archive, session)
    if descendants is not None:
        yield b',"descendants":['
        for index, member in enumerate(descendants):
            yield b"," if index else b""
            yield from _unclosed_object(archive, member)
            yield b"}"
        yield b"]"
    yield b"}\n"


def _unclosed_object(archive: Archive, session: Session) -> Iterator[bytes]:
    """A session's object, without its closing brace."""
    texts = Texts(archive)
    yield b'{"session":%b,"messages":[' % as_json(session_document(archive, session))
    for index, stored in enumerate(archive.messages.of_session(session.id)):
        yield b",\n" if index else b"\n"
        yield as_json(message_document(stored, texts.of(stored)))
    yield b"]"
    if not session.listed:
        report = report_of(archive, session, Sanitizer(None), texts)
        yield b',"recorded_by_parent":%b' % as_json({"task": report.task, "answer": report.answer})
