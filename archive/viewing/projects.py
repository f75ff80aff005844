"""The project of each session: the one definition behind `--project`, `usage --by project` and the pages."""

from collections.abc import Callable, Sequence
from functools import cache

from ...model import project
from ..database import grouped
from .viewers import ViewedTable, seen_by


class Projects(ViewedTable):
    """A session's project is the folder that it started in, or else its nearest ancestor's.

    A worktree counts as its repository. That comes from the disk as it was at capture, and failing that from the path.
    """

    def by_session(self) -> dict[int, str]:
        """The project of each session that has one."""
        return {session: found for session, (_, found) in self._places().items()}

    def sessions_in(self, wanted: Sequence[str], *, subfolders: bool) -> list[int]:
        """The sessions of any of these projects. With `subfolders`, a worktree's own path selects its sessions too."""

        def is_wanted(folder: str, found: str) -> bool:
            if subfolders:
                return any(project.is_within(path, each) for path in (folder, found) for each in wanted)
            return any(project.is_same(found, each) for each in wanted)

        decide: Callable[[str, str], bool] = cache(is_wanted)
        return [session for session, place in self._places().items() if decide(*place)]

    def _places(self) -> dict[int, tuple[str, str]]:
        """Each session's starting folder and its project."""
        seen, viewer = seen_by(self._viewer)
        query = f"""SELECT s.id, s.parent, s.owner, s.cwd, nullif(f.resolved, s.cwd)
            FROM sessions s LEFT JOIN folders f ON f.session = s.id AND f.folder = s.cwd
            WHERE s.listed = 1 AND {seen} ORDER BY s.depth, s.id"""
        rows = self._db.rows(query, *viewer)
        # A worktree that was gone when one session was captured may have been there for another.
        known = {(owner, cwd): resolved for _, _, owner, cwd, resolved in rows if resolved}
        homes = {
            session: (owner, resolved or known.get((owner, cwd), cwd))
            for session, _, owner, cwd, resolved in rows
            if cwd
        }
        projects = {owner: project.projects_of(folders) for owner, folders in grouped(set(homes.values())).items()}
        places: dict[int, tuple[str, str]] = {}
        for session, parent, owner, cwd, _ in rows:
            if cwd:
                places[session] = cwd, projects[owner][homes[session][1]]
            elif parent in places:
                places[session] = places[parent]
        return places
