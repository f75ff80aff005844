"""The options that choose sessions, for every command that takes them."""

import os
from typing import Any, get_args

import click

from ..archive import Archive
from ..model import project
from ..model.filter import Filter, FilterError
from ..model.session import ShownState
from ..vendors import PLUGINS
from .arguments import SESSION_ID, F, absolute, limit_option
from .ids import calling_agent, find_session


def _repeatable(name: str, metavar: str, about: str) -> Any:
    return click.option(name, metavar=metavar, multiple=True, help=about)


_OPTIONS = (
    click.option("--parent", metavar="ID", type=SESSION_ID, multiple=True, help="Only this session's direct children."),
    click.option("--mine", is_flag=True, help="Only the direct children of the agent that runs this command."),
    click.option("--roots", is_flag=True, help="Only sessions with no parent."),
    _repeatable("--user", "NAME", "Only the sessions that this user of a server uploaded."),
    _repeatable("--vendor", "NAME", "Only this program's sessions. Repeat any filter to match any of its values."),
    _repeatable("--project", "DIR", "Only sessions under this folder, or a folder of this name, worktrees included."),
    click.option("--no-subfolders", is_flag=True, help="Leave out the projects below that of --project."),
    _repeatable("--agent", "ROLE", "Only agents of this role or type."),
    _repeatable("--branch", "NAME", "Only sessions that began on this git branch."),
    _repeatable("--model", "NAME", "Only sessions that used this model."),
    _repeatable("--file", "PATH", "Only sessions that changed this file, or one in this folder."),
    _repeatable("--commit", "HASH", "Only the session that made this commit."),
    _repeatable("--since", "WHEN", "Only sessions active since a date, today, yesterday, or an age such as 3h or 7d."),
    _repeatable("--until", "WHEN", "Only sessions begun by then. A date includes its whole day."),
    click.option(
        "--state", type=click.Choice(get_args(ShownState)), multiple=True, help="Only sessions in this state."
    ),
    limit_option,
)


def filter_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def filter_from(archive: Archive, options: dict[str, Any]) -> Filter:
    """The filter that the options describe. Call it outside any transaction: `--mine` captures the caller's news."""
    for vendor in filter(None, options.get("vendor", ())):
        if vendor not in PLUGINS.names and vendor not in archive.sources.vendors():
            raise click.BadParameter(f"choose from {', '.join(sorted(PLUGINS))}", param_hint="--vendor")
    if options.get("mine") and options.get("parent"):
        raise click.UsageError("--mine is --parent for the calling agent; give only one of them")
    user = sole_user(options)
    parents = [find_session(archive, parent, user) for parent in options.get("parent", ())]
    if options.get("mine"):
        parents = [calling_agent(archive)]
    files = [_changed_path(archive, given) for given in options.get("file", ()) if given]
    try:
        return Filter.parse(
            options | {"file": files, "project": list(map(_folder_or_name, options.get("project", ())))},
            parents=[parent.id for parent in parents],
            roots=options.get("roots", False),
            subfolders=not options.get("no_subfolders"),
        )
    except FilterError as error:
        raise click.BadParameter(str(error), param_hint=f"--{error.name}") from None


def sole_user(options: dict[str, Any]) -> str | None:
    """The user among whose sessions an id is looked up, if `--user` names just one."""
    users = set(options.get("user", ()))
    return users.pop() if len(users) == 1 else None


def _changed_path(archive: Archive, given: str) -> str:
    """A relative path means the file here. If no session changed that, it is the end of a path anywhere."""
    here = [absolute(given), os.path.realpath(os.path.expanduser(given))]
    if found := next((path for path in here if archive.changes.sessions_that_changed([path])), None):
        return found
    return here[0] if given.startswith(("/", "~", "..")) or given == "." else os.path.normpath(given)


def _folder_or_name(given: str) -> str:
    """A path on this machine becomes absolute. A bare name and a Windows path stay as they are."""
    is_path = given in (".", "..", "~") or "/" in given.rstrip("/")
    return absolute(given) if given.startswith("/") or (is_path and not project.is_absolute(given)) else given
