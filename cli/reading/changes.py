"""`kintail changes`."""

from collections.abc import Iterator

import click
from rich.text import Text

from ...archive import Archive
from ...views.changes.files import Changed, ChangedFile, MadeCommit, changed_by, changes_document
from ...views.conversation.blocks import relative
from ...views.figures import counted
from ...views.text import one_line
from .. import arguments
from ..ids import find_archived, find_session
from ..opening import open_for_reading
from ..rows import short_id
from ..terminal import inert_line, note, print_json, print_styled

_DIFF_STYLES = {"---": "bold", "+++": "bold", "@@": "cyan", "+": "green", "-": "red"}


@click.command("changes")
@click.argument("session_id", metavar="ID", type=arguments.SESSION_ID)
@click.option("--tree", is_flag=True, help="Include its descendants.")
@click.option("--patch", is_flag=True, help="Print each change as a diff.")
@arguments.json_option
def changes_command(session_id: str, tree: bool, patch: bool, json: bool) -> None:
    """List the files that a session changed, and its commits."""
    archive, _ = open_for_reading()
    session = find_session(archive, session_id) if tree else find_archived(archive, session_id)
    with archive.reading():
        changed = changed_by(archive, session, tree=tree)
        if json:
            print_json(changes_document(changed, patch=patch))
        elif changed.files or changed.commits or changed.unconfirmed:
            print_styled(_summary(archive, changed))
            print_styled(line for file in changed.files if patch for line in _patch(file))
        else:
            has_children = not tree and archive.sessions.linked_children(session.id)
            note("it changed no file and made no commit" + "; --tree includes its subagents" * bool(has_children))


def _summary(archive: Archive, changed: Changed) -> Iterator[Text]:
    for session in changed.sessions:
        files = [file for file in changed.files if file.session.id == session.id]
        commits = [made for made in changed.commits if made.session.id == session.id]
        unconfirmed = [path for asker, path in changed.unconfirmed if asker.id == session.id]
        if not (files or commits or unconfirmed):
            continue
        about = one_line(": ".join(filter(None, (session.agent, session.heading))))
        yield Text.assemble((short_id(archive, session), "bold"), f"  {about}")
        place = "  ".join(filter(None, (session.cwd, session.branch and f"on {session.branch}")))
        yield from [Text(f"  {one_line(place)}", "dim")] if place else ()
        yield from (_file_row(file, session.cwd) for file in files)
        for path in unconfirmed:
            yield Text.assemble(f"{'?':>7}{'?':>7}  {one_line(relative(path, session.cwd))}", ("  no result", "dim"))
        yield from map(_commit_row, commits)
    added, removed = (sum(file.count(sign) for file in changed.files) for sign in "+-")
    paths, kept = {file.path for file in changed.files}, [made for made in changed.commits if not made.amended]
    unsure = f"; {counted(len(changed.unconfirmed), 'file')} with no result" * bool(changed.unconfirmed)
    yield Text(f"{counted(len(paths), 'file')}, +{added:,} -{removed:,}, {counted(len(kept), 'commit')}{unsure}")


def _file_row(file: ChangedFile, cwd: str | None) -> Text:
    origin = [f"moved from {relative(file.moved_from, cwd)}"] if file.moved_from else []
    remarks = one_line(", ".join(origin + file.remarks))
    counts = (f"{'+' + str(file.count('+')):>7}", "green"), (f"{'-' + str(file.count('-')):>7}", "red")
    return Text.assemble(*counts, f"  {one_line(relative(file.path, cwd))}", (f"  {remarks}".rstrip(), "dim"))


def _commit_row(made: MadeCommit) -> Text:
    commit = made.commit
    branch = f"({commit.branch})" if commit.branch and commit.branch != made.session.branch else ""
    about = one_line(f"{branch} {commit.subject}")
    return Text.assemble((f"  commit {commit.hash}", "yellow"), f" {about}", ("  amended" * made.amended, "dim"))


def _patch(file: ChangedFile) -> Iterator[Text]:
    yield Text()
    for line in file.patch():
        style = next((style for start, style in _DIFF_STYLES.items() if line.startswith(start)), "")
        yield Text(inert_line(line), style)
