"""`kintail wait`."""

import math
import time

import click

from ...importer.message_text import Texts
from ...model.errors import KintailError
from ...model.session import Session
from ...views.documents import member_document
from ...views.ending import Progress, final_answer
from .. import arguments
from ..opening import open_archive
from ..terminal import first_few, note, report
from ..waiting import Wait

_MOST_NAMED = 5


@click.command("wait")
@click.argument("session_id", metavar="ID", type=arguments.SESSION_ID)
@click.option("--tree", is_flag=True, help="Also wait for all its descendants.")
@click.option("--timeout", type=click.FloatRange(0), metavar="SECONDS", help="Give up after this long.")
@arguments.json_option
def wait_command(session_id: str, tree: bool, timeout: float | None, json: bool) -> None:
    """Wait until an agent has ended, and print its last answer.

    The exit status is 0 only if it completed. The agent need not have been captured yet.
    """
    if timeout is not None and math.isnan(timeout):
        raise click.BadParameter("it is not a number", param_hint="--timeout")
    archive, settings = open_archive(only_reads=True)
    wait = Wait(session_id, tree, timeout)
    while (progress := wait.look(archive, settings)) is None:
        time.sleep(wait.pause)
    session = progress.session
    with archive.reading():
        stored = final_answer(archive, session)
        answer = stored and Texts(archive).of(stored).text
        document = {
            "session": member_document(archive, session),
            "answer": answer,
            "timed_out": bool(progress.pending),
            "pending": [member.label for member in progress.pending],
            "descendants": [member_document(archive, member) for member in progress.descendants],
        }
    report(document, json, *(answer or "").splitlines())
    _fail_unless_completed(progress)


def _fail_unless_completed(progress: Progress) -> None:
    """A timeout fails too. A descendant's failure is only mentioned."""
    if progress.pending:
        raise KintailError(f"timed out: {_states(progress.pending)}")
    if others := [member for member in progress.descendants if not _has_completed(member)]:
        note(f"not all its descendants completed: {_states(others)}")
    if not _has_completed(session := progress.session):
        raise KintailError(": ".join(filter(None, (f"it did not complete: {_states([session])}", session.reason))))


def _has_completed(session: Session) -> bool:
    return session.listed and session.state == "completed"


def _states(sessions: list[Session]) -> str:
    states = [f"{s.label} ({s.shown_state if s.listed else 'no transcript'})" for s in sessions]
    return first_few(states, _MOST_NAMED)
