"""`kintail connect` and `disconnect`."""

import os
import sys

import click

from ..archive import Archive
from ..model import clock
from ..model.delivery import Destination, Scope
from ..model.errors import KintailError
from ..uploader import credentials
from ..views import figures
from ..views.documents import Document
from . import arguments
from .terminal import note, report

_TOKEN_VARIABLE = "KINTAIL_TOKEN"


@click.command("connect")
@click.argument("url")
@click.option("--all", "everything", is_flag=True, help="Upload the sessions of every folder.")
@click.option("--include", multiple=True, metavar="DIR", help="Upload the sessions started under this folder.")
@click.option("--exclude", multiple=True, metavar="DIR", help="Keep home the sessions that work under this folder.")
@click.option("--since", type=arguments.Moment(), help="Only sessions started since a date, an age such as 7d, or now.")
@click.option(
    "--visibility",
    type=click.Choice(["private", "team", "project", "org_public", "public"]),
    default="private",
    help="Who may see them on the server (private).",
)
@click.option("--token-stdin", is_flag=True, help="Read a token from standard input, even if the server asks for none.")
@click.option("--dry-run", is_flag=True, help="List what would leave. Saves nothing, and contacts no one.")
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
    archive, _ = arguments.start()
    scope = Scope(tuple(map(arguments.absolute, include)), tuple(map(arguments.absolute, exclude)), since)
    document = {"url": url, **scope_document(scope), "visibility": visibility, "saved": not dry_run}
    if dry_run:
        projects = _projects(archive, url, scope)
        report(document | {"projects": projects}, json, *_preview(projects), "Nothing was saved.")
        return
    if sys.stdin.isatty() and not yes:
        for line in _preview(_projects(archive, url, scope)):
            note(line)
        click.confirm(f"Upload these, and future sessions in this scope, to {url}?", abort=True, err=True)
    credentials.save_token(url, _token(url, token_stdin))
    if not credentials.is_confidential(url):
        note("warning: this URL is plain HTTP, so anyone on the way can read the transcripts")
    with archive.writing():
        archive.destinations.connect(url, scope, visibility)
        saved = archive.destinations.connected()
    paused = bool(saved and saved.paused)
    advice = "Uploads stay paused until `kintail resume`." if paused else "The daemon, or `kintail push`, now uploads."
    report(document | {"paused": paused}, json, f"Connected to {url}. {advice}")


@click.command("disconnect")
@arguments.json_option
def disconnect_command(json: bool) -> None:
    """Stop uploading, and remove the token."""
    archive, _ = arguments.start()
    with archive.writing():
        destination = archive.destinations.connected()
        archive.destinations.disconnect()
    credentials.save_token("", None)
    url = destination.url if destination else None
    done = f"Disconnected from {url}. What it has received stays there."
    report({"disconnected": url}, json, done if url else "No server was connected.")


def scope_document(scope: Scope) -> Document:
    return {
        "all": not scope.include,
        "include": scope.include,
        "exclude": scope.exclude,
        "since": clock.rfc3339(scope.since),
    }


def _projects(archive: Archive, url: str, scope: Scope) -> list[Document]:
    from ..uploader.pending import survey

    backlog = survey(archive, Destination(archive.destinations.id_of(url) or 0, url, scope, "private", False, 0))
    return [
        {"folder": folder, "sessions": backlog.sessions_by_project[folder], "bytes": size}
        for folder, size in backlog.bytes_by_project.most_common()
    ]


def _preview(projects: list[Document]) -> list[str]:
    lines = [
        f"{p['folder']}: {figures.counted(p['sessions'], 'session')}, {figures.size(p['bytes'])}" for p in projects
    ]
    return [
        *(lines or ["No archived session in this scope is waiting to be sent."]),
        "Sessions that are not archived yet are not listed; `kintail import` before connecting shows them all.",
    ]


def _token(url: str, from_stdin: bool) -> str | None:
    token = sys.stdin.readline().strip() if from_stdin else os.environ.get(_TOKEN_VARIABLE, "").strip()
    if not token and not from_stdin:
        if not _wants_token(url):
            return credentials.token_for(url)
        credentials.check_channel(url)
        if sys.stdin.isatty():
            token = str(click.prompt("Token", hide_input=True, err=True, default="", show_default=False)).strip()
        else:
            token = sys.stdin.readline().strip()
        token = token or credentials.token_for(url)
    if not token:
        raise KintailError(f"{url} needs a token; give it in {_TOKEN_VARIABLE} or on standard input")
    credentials.check_token(url, token)
    return token


def _wants_token(url: str) -> bool:
    import anyio

    from ..uploader.http import Reply, Transport
    from ..uploader.kcap.requests import AUTH_CONFIG

    async def ask() -> Reply:
        async with Transport(url, None, timeout=5) as transport:
            return await transport.send(AUTH_CONFIG)

    reply = anyio.run(ask)
    if reply.status is None:
        note(f"warning: {url}: {reply.problem}; it is saved all the same, and nothing is lost while it is away")
    return reply.status == 401 or (
        reply.acknowledged and (reply.body or {}).get("provider", "None") not in ("None", None)
    )
