"""`kintail reopen`."""

import os
import shlex

import click

from ...archive import Archive
from ...discovery import roots
from ...importer.maintenance.restore import restore
from ...model.errors import KintailError
from ...model.session import Session
from ...model.settings import Settings
from ...vendors import PLUGINS
from ...views.evidence import ancestry
from ...views.figures import counted
from ...views.text import inert
from .. import arguments
from ..ids import find_archived
from ..opening import open_for_reading
from ..terminal import note, report


@click.command("reopen")
@click.argument("given", metavar="ID", type=arguments.SESSION_ID)
@arguments.json_option
def reopen_command(given: str, json: bool) -> None:
    """Print the command that carries a session on in its own program.

    If the session's files are gone, they are restored first. To run the command: eval "$(kintail reopen ID)".
    """
    archive, settings = open_for_reading()
    with archive.reading():
        session = _resumable(archive, find_archived(archive, given))
        words = _command_for(archive, session)
        line = " && ".join(map(shlex.join, [["cd", session.cwd], words] if session.cwd else [words]))
        if inert(line) != line or "\n" in line:
            raise KintailError("the session's id or folder holds control characters, so no command is printed")
        restored = _restore_if_gone(archive, session, settings)
    if restored:
        note(f"restored {counted(len(restored), 'file')}")
    if session.cwd and not os.path.isdir(session.cwd):
        note(f"its folder, {session.cwd}, is gone; make it again first")
    report({"id": session.label, "cwd": session.cwd, "argv": words, "command": line, "restored": restored}, json, line)


def _resumable(archive: Archive, session: Session) -> Session:
    """A subagent lives inside the session that spawned it. An agent that was started from a shell does not."""
    if session.owner:
        raise KintailError(f"{session.label} is from another machine; `kintail restore --to DIR` writes its files")
    for member in ancestry(archive, session):
        if member.vendor == session.vendor and member.listed and member.declared != "subagent":
            if member.id != session.id:
                note(f"{session.label} is a subagent, so this reopens {member.label}, in which it ran")
            return member
    raise KintailError(f"{session.label} is a subagent, and the session in which it ran is not in the archive")


def _command_for(archive: Archive, session: Session) -> list[str]:
    """A program may keep a session in several stores, and resume it from only one."""
    plugin, sources = PLUGINS.get(session.vendor), reversed(archive.sources.holding(session.id))
    if session.name.startswith("-"):
        raise KintailError(f"the id {session.name} would be taken for an option, so no command is printed")
    commands = (plugin.resume_command(session.name, source.location) for source in sources) if plugin else ()
    if not (words := next(filter(None, commands), None)):
        raise KintailError(
            f"no command is known that reopens this session of {session.vendor}; use that program's list"
        )
    return words


def _restore_if_gone(archive: Archive, session: Session, settings: Settings) -> list[str]:
    """Returns the files that were written. Rows in a database cannot be put back."""
    transcripts = archive.sources.holding(session.id)
    if all(source.itemized for source in transcripts):
        if not any(os.path.exists(source.location) for source in transcripts):
            raise KintailError(f"{transcripts[-1].location} is gone, and cannot be made again from the archive")
        return []
    result = restore(archive, session, None, roots.configured(settings))
    for problem in result.problems:
        note(problem)
    if result.problems and not (result.written or result.existing):
        raise KintailError(f"{session.label} could not be restored")
    return result.written
