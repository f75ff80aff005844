"""Who may see which sessions."""

from enum import Enum, auto

from ..database import Database, Fragment, Table


class Role(Enum):
    OPERATOR = auto()
    """Whoever runs the command line. They can open the database itself, so they see every session."""
    NOBODY = auto()
    """A server's connection, before a request has said who is asking. It sees no session."""


Viewer = str | Role
"""An owner's name sees that owner's sessions and the team's."""


def seen_by(viewer: Viewer) -> Fragment:
    """The condition that the viewer may see the session `s`."""
    if isinstance(viewer, str):
        return Fragment("(s.owner = ? OR s.visibility = 'team')", [viewer])
    return Fragment("TRUE" if viewer is Role.OPERATOR else "FALSE")


class ViewedTable(Table):
    """Queries whose results are limited to what one viewer may see."""

    def __init__(self, database: Database, viewer: Viewer) -> None:
        super().__init__(database)
        self._viewer = viewer
