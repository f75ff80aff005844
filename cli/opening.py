"""Open the archive for a command, and tell the user if it is behind or empty."""

import click

from ..archive import Archive
from ..archive.viewing.viewers import Role
from ..model import settings
from ..model.settings import Settings
from ..vendors import PLUGINS
from .freshness import freshen
from .terminal import note

EMPTY = "the archive is empty; run `kintail import`, or leave `kintail watch` running"
_ADVISED = "kintail.advised"  # In click's context: the user has been told why the archive is behind.


def open_archive(*, only_reads: bool = False) -> tuple[Archive, Settings]:
    """Open the archive. Every command reads the settings too, so that a mistake in them shows at once."""
    loaded = settings.load(PLUGINS.names)
    return click.get_current_context().with_resource(Archive(Role.OPERATOR, only_reads=only_reads)), loaded


def open_for_reading(*, finds_caller: bool = False) -> tuple[Archive, Settings]:
    """Open the archive for a command that answers from it: bring it up to date, or say that it is behind.

    Finding the calling agent, as `--mine` does too, captures everything by itself.
    """
    archive, loaded = open_archive(only_reads=True)
    if not (finds_caller or click.get_current_context().params.get("mine")) and (reason := freshen(archive, loaded)):
        note(f"this may be out of date: {reason}")
        click.get_current_context().meta[_ADVISED] = True
    return archive, loaded


def nothing_found(archive: Archive, what: str) -> str:
    return f"no {what} matches; try fewer filters or words" if archive.listing.counts()[0] else empty_archive(archive)


def empty_archive(archive: Archive) -> str:
    """The message for an archive with no session, with advice only if the command has given none yet."""
    context = click.get_current_context(silent=True)
    if context and context.meta.get(_ADVISED):
        return "the archive is empty"
    if archive.files.noted() or archive.sources.troubled():  # Another import would find the same files.
        return "the files that were found hold no session yet; `kintail status` says why"
    return EMPTY
