"""Complete session ids in a shell."""

from contextlib import suppress

import click
from click.shell_completion import CompletionItem

from ..archive import Archive, postgres_url
from ..archive.viewing.viewers import Role
from ..model import places
from ..model.errors import KintailError
from ..views.text import one_line, shortened

LAST = "last"
"""Stands for the newest session of the current folder, wherever an id is taken."""

_MOST = 50
_TITLE_LENGTH = 60


class SessionId(click.ParamType[str]):
    name = "id"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return str(value)

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        """The newest ids that fit, with their titles. An id that a shell would interpret is not offered."""
        items = [CompletionItem(LAST, help="the newest session of this folder")] if LAST.startswith(incomplete) else []
        if postgres_url() or places.archive_file().exists():
            with suppress(KintailError, OSError), Archive(Role.OPERATOR, only_reads=True) as archive:
                for session in archive.listing.newest_starting_with(incomplete, _MOST):
                    title = shortened(one_line(session.heading or session.vendor), _TITLE_LENGTH)
                    if all(letter.isalnum() or letter in "-_.@/" for letter in session.label):
                        items.append(CompletionItem(session.label, help=title))
        return items
