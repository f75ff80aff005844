"""`kintail changes`."""

from collections.abc import Iterator

import click
from rich.text import Text

from ...archive import Archive
from ...views.changes.files import Changed, ChangedFile, changed_by, changes_document
from ...views.figures import counted
from ...views.text import inert
from .. import arguments
from ..rows import short_id
from ..terminal import note, one_line, print_json, print_styled

_DIFF_STYLES = {"---": "bold", "+++": "bold", "@@": "cyan", "+": "green", "-": "red"}


@click.command("changes")
@click.argument("session_id", metavar="ID", type=arguments.SESSION_ID)
@click.option("--tree", is_flag=True, help="Include its descendants.")
@click.option("--patch", is_flag=True, help="Print each change as a diff.")
@arguments.json_option
def changes_command(session_id: str, tree: bool, patch: bool, json: bool) -> None:
    """List the files that a session changed, and its commits."""
    archive, _ = arguments.start_reading()
    session = arguments.known(archive, session_id) if tree else arguments.archived(archive, session_id)
    with archive.reading():
        changed = changed_by(archive, session, tree=tree)
        if json:
            print_json(changes_document(changed, patch=patch))
        elif changed.files or changed.commits:
            print_styled(_summary(archive, changed))
            print_styled(line for file in changed.files if patch for line in _patch(file))
        else:
            has_children = not tree and archive.sessions.linked_children(session.id)
            note("it changed no file and made no commit" + "; --tree includes its subagents" * bool(has_children))


def _summary(archive: Archive, changed: Changed) -> Iterator[Text]:
    for session in changed.sessions:
        files = [file for file in changed.files if file.session.id == session.id]
        commits = [made.commit for made in changed.commits if made.session.id == session.id]
        if not (files or commits):
            continue
        about = one_line(": ".join(filter(None, (session.agent, session.title or session.prompt))))
        yield Text.assemble((short_id(archive, session), "bold"), f"  {about}")
        place = "  ".join(filter(None, (session.cwd, session.branch and f"on {session.branch}")))
        yield from [Text(f"  {one_line(place)}", "dim")] if place else ()
        yield from (_file_row(file, session.cwd) for file in files)
        for commit in commits:
            branch = f" ({commit.branch})" if commit.branch and commit.branch != session.branch else ""
            yield Text.assemble((f"  commit {commit.hash}", "yellow"), " ", one_line(f"{branch} {commit.subject}"))
    added, removed = (sum(file.count(sign) for file in changed.files) for sign in "+-")
    files, commits = (
        counted(len({file.path for file in changed.files}), "file"),
        counted(len(changed.commits), "commit"),
    )
    yield Text(f"{files}, +{added:,} -{removed:,}, {commits}")


def _file_row(file: ChangedFile, cwd: str | None) -> Text:
    path, origin = (each and one_line(each.removeprefix(f"{cwd}/")) for each in (file.path, file.moved_from))
    remark = f"moved from {origin}" if origin else file.status if file.status in ("deleted", "moved") else ""
    counts = (f"{'+' + str(file.count('+')):>7}", "green"), (f"{'-' + str(file.count('-')):>7}", "red")
    return Text.assemble(*counts, f"  {path}", (f"  {remark}".rstrip(), "dim"))


def _patch(file: ChangedFile) -> Iterator[Text]:
    yield Text()
    for line in file.patch():
        style = next((style for start, style in _DIFF_STYLES.items() if line.startswith(start)), "")
        yield Text(inert(line.replace("\n", " ")), style)
