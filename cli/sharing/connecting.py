"""The commands that choose what is uploaded: `connect`, `allow`, `pause`, `resume` and `disconnect`."""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace

import click

from ...archive import Archive
from ...discovery import folders, roots
from ...model import clock, places, settings
from ...model.delivery import Destination, Scope
from ...model.errors import KintailError
from ...uploader import credentials
from ...vendors import PLUGINS
from ...views import figures
from ...views.documents import Document
from .. import arguments
from ..freshness import uncaptured_files
from ..opening import open_archive
from ..terminal import note, report

_TOKEN_VARIABLE = "KINTAIL_TOKEN"
_LEVELS = ("private", "team")
_LEVELS_BY_REPOSITORY = ("project", "org_public")
_KCAP_LEVELS = (*_LEVELS_BY_REPOSITORY, "public")

_dry_run_option = click.option(
    "--dry-run", is_flag=True, help="List what would leave. Saves nothing, and contacts no one."
)


@click.command("connect")
@click.argument("url")
@click.option("--all", "everything", is_flag=True, help="Upload the sessions of every folder.")
@click.option("--include", multiple=True, metavar="DIR", help="Upload the sessions started under this folder.")
@click.option("--exclude", multiple=True, metavar="DIR", help="Keep home the sessions that work under this folder.")
@click.option("--since", type=arguments.Moment(), help="Only sessions started since a date, an age such as 7d, or now.")
@click.option(
    "--visibility",
    type=click.Choice([*_LEVELS, *_KCAP_LEVELS]),
    default="private",
    help="Who may see them on the server (private).",
)
@click.option("--token-stdin", is_flag=True, help="Read a token from standard input, even if the server asks for none.")
@_dry_run_option
@arguments.yes_option
@arguments.json_option
def connect_command(
    url: str,
    everything: bool,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    since: int | None,
    visibility: str,
    token_stdin: bool,
    dry_run: bool,
    yes: bool,
    json: bool,
) -> None:
    """Choose a server, and what may go to it.

    Repeat --include and --exclude for more folders. A token comes from KINTAIL_TOKEN, a prompt or standard input.
    """
    if everything == bool(include):
        raise click.UsageError("say what may leave: either --all, or --include DIR")
    if "" in (*include, *exclude):
        raise click.UsageError("a folder is empty; check the variable that was to hold it")
    try:
        url = credentials.checked_url(url)
    except KintailError as error:
        raise click.UsageError(str(error)) from None
    archive, _ = open_archive()
    include, exclude = tuple(map(arguments.absolute, include)), tuple(map(arguments.absolute, exclude))
    targets = tuple(sorted(folders.spellings(exclude) - set(exclude)))
    scope = Scope(include, exclude, since, tuple(sorted(PLUGINS.names)), targets)
    absent = [folder for folder in (*exclude, *include) if _is_absent(folder)]
    for warning in _warnings(url, scope, absent, visibility):
        note(f"warning: {warning}")
    document = {"url": url, **scope_document(scope), "visibility": visibility, "absent": absent, "saved": not dry_run}
    if dry_run:
        _report_dry_run(archive, document, json, _projects(archive, url, scope))
        return
    _confirm(archive, url, scope, yes)
    token = _accepted_token(url, token_stdin, visibility)
    with archive.writing():
        archive.destinations.connect(url, scope, visibility)
        credentials.save_token(url, token)
        paused = connected(archive).paused
    report(document | {"paused": paused}, json, f"Connected to {url}. {_what_follows(paused)}")


@click.command("allow")
@click.argument("vendors", nargs=-1, required=True, metavar="VENDOR...")
@_dry_run_option
@arguments.yes_option
@arguments.json_option
def allow_command(vendors: tuple[str, ...], dry_run: bool, yes: bool, json: bool) -> None:
    """Also upload a program that kintail did not read when you connected.

    Its sessions, old and new, are then judged by the same scope as the others.
    """
    archive, _ = open_archive()
    if unknown := [vendor for vendor in vendors if vendor not in PLUGINS.names]:
        raise click.UsageError(f"no program is called {unknown[0]!r}; choose from {', '.join(sorted(PLUGINS))}")
    before = connected(archive)
    url, scope = before.url, before.scope
    if scope.vendors is not None:
        scope = replace(scope, vendors=tuple(sorted({*scope.vendors, *vendors})))
    document = {"url": url, **scope_document(scope), "saved": not dry_run}
    if dry_run:
        _report_dry_run(archive, document, json, _projects(archive, url, scope))
        return
    _confirm(archive, url, scope, yes)
    with archive.writing():
        if connected(archive) != before:
            raise KintailError("the connection was changed meanwhile; run the command again")
        archive.destinations.connect(url, scope, before.visibility)
    report(document, json, f"Sessions of {', '.join(vendors)} may go to {url}. {_what_follows(before.paused)}")


@click.command("pause")
@arguments.json_option
def pause_command(json: bool) -> None:
    """Hold uploads back. Capturing goes on."""
    message = "Uploads are paused. `kintail resume` lets them go on, with all that was captured meanwhile."
    _set_paused(True, json, message)


@click.command("resume")
@arguments.json_option
def resume_command(json: bool) -> None:
    """Let uploads go on."""
    _set_paused(False, json, "Uploads go on: from the daemon if it runs, or with `kintail push`.")


@click.command("disconnect")
@arguments.json_option
def disconnect_command(json: bool) -> None:
    """Stop uploading, and remove the token."""
    archive, _ = open_archive()
    with archive.writing():
        url = archive.destinations.disconnect()
    credentials.save_token("", None)
    done = f"Disconnected from {url}. What it has received stays there."
    report({"disconnected": url}, json, done if url else "No server was connected.")


def connected(archive: Archive) -> Destination:
    """The destination, for a command that needs one."""
    if destination := archive.destinations.connected():
        return destination
    raise KintailError("no server is connected; run `kintail connect URL --include DIR` first")


def scope_document(scope: Scope) -> Document:
    return {
        "all": not scope.include,
        "include": scope.include,
        "exclude": scope.exclude,
        "since": clock.rfc3339(scope.since),
        "vendors": scope.vendors,
    }


def _set_paused(paused: bool, json: bool, message: str) -> None:
    archive, _ = open_archive()
    with archive.writing():
        connected(archive)
        archive.destinations.set_paused(paused)
    report({"paused": paused}, json, message)


def _what_follows(paused: bool) -> str:
    return "Uploads stay paused until `kintail resume`." if paused else "The daemon, or `kintail push`, now uploads."


def _is_absent(folder: str) -> bool:
    resolved = folders.resolve(folder)
    return not resolved.exists and resolved.home != folders.UNKNOWN


def _warnings(url: str, scope: Scope, absent: list[str], visibility: str) -> Iterator[str]:
    for folder in absent:
        option = "--exclude" if folder in scope.exclude else "--include"
        risk = "; if the name is mistyped, the folder you meant will be uploaded" * (folder in scope.exclude)
        yield f"{option} {places.printable(folder)} does not exist{risk}{_suggestion(folder)}"
    if not credentials.is_confidential(url):
        yield "this URL is plain HTTP, so anyone on the way can read the transcripts"
    if visibility in _LEVELS_BY_REPOSITORY:
        yield f"`{visibility}` shares by repository, which kintail does not send, so only you will see the sessions"


def _suggestion(absent: str) -> str:
    """A question that names the most similar folder beside it, if there is one."""
    import difflib

    parent, name = os.path.split(absent)
    try:
        siblings = {entry.name.casefold(): entry.path for entry in os.scandir(parent) if entry.is_dir()}
    except OSError:
        return ""
    similar = difflib.get_close_matches(name.casefold(), siblings, n=1, cutoff=0.5)
    return f". Did you mean {places.printable(siblings[similar[0]])}?" if similar else ""


def _confirm(archive: Archive, url: str, scope: Scope, yes: bool) -> None:
    if sys.stdin.isatty() and not yes:
        for line in _preview(archive, _projects(archive, url, scope)):
            note(line)
        click.confirm(f"Upload these, and future sessions in this scope, to {url}?", abort=True, err=True)


def _report_dry_run(archive: Archive, document: Document, json: bool, projects: list[Document]) -> None:
    report(document | {"projects": projects}, json, *_preview(archive, projects), "Nothing was saved.")


def _projects(archive: Archive, url: str, scope: Scope) -> list[Document]:
    from ...uploader.pending import owed_to

    with archive.reading():
        pending = owed_to(archive, Destination(archive.destinations.id_of(url) or 0, url, scope, "private", False, 0))
    return [
        {"folder": folder, "sessions": pending.sessions_by_project[folder], "bytes": size}
        for folder, size in pending.bytes_by_project.most_common()
    ]


def _preview(archive: Archive, projects: list[Document]) -> list[str]:
    lines = [
        f"{p['folder']}: {figures.counted(p['sessions'], 'session')}, {figures.size(p['bytes'])}" for p in projects
    ]
    lines = lines or ["No archived session in this scope is waiting to be sent."]
    if due := uncaptured_files(archive, roots.configured(settings.load(PLUGINS.names))):
        files = figures.counted(len(due), "file")
        lines.append(f"This leaves out {files} not archived yet; `kintail import` before connecting shows them all.")
    return lines


def _accepted_token(url: str, from_stdin: bool, visibility: str) -> str | None:
    """The token to store. It raises if the server refuses the token, or does not have the visibility."""
    from ...uploader.kcap.introduction import introduce

    token = _checked_token(url, sys.stdin.readline()) if from_stdin else None
    if not from_stdin and (given := os.environ.get(_TOKEN_VARIABLE, "").strip()):
        token = _checked_token(url, given)
    server = introduce(url, token)
    if server.needs_token and not token:
        credentials.check_channel(url)
        token = _checked_token(url, _ask_for_token().strip() or credentials.token_for(url) or "")
        server = introduce(url, token)
    unchanged = "nothing was saved, and any earlier connection stands"
    if server.needs_token:
        raise KintailError(f"{url} refused the token; {unchanged}. Ask the server's administrator for a new one")
    if visibility in _KCAP_LEVELS and (server.is_kintail_server or server.problem):
        why = "is a kintail server" if server.is_kintail_server else f"may not be one ({server.problem})"
        raise KintailError(
            f"--visibility {visibility} is for kcap's server, and {url} {why}; {unchanged}. Choose private or team"
        )
    if server.problem:
        unchecked = "the token is not checked, but " * bool(token)
        note(f"warning: {url}: {server.problem}; {unchecked}it is saved, and nothing is lost while it is away")
    return token or credentials.token_for(url)


def _ask_for_token() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Token", hide_input=True, err=True, default="", show_default=False))
    return sys.stdin.readline()


def _checked_token(url: str, token: str) -> str:
    if not (token := token.strip()):
        raise KintailError(f"{url} needs a token; give it in {_TOKEN_VARIABLE} or on standard input")
    credentials.check_token(url, token)
    return token
