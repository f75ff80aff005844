"""The rule for what stays out of the archive. While it is in doubt whether the settings exclude a file, that waits."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from ...archive import Archive
from ...archive.erasing.tombstones import Reason, Tombstone
from ...archive.raw.skips import SkipReason
from ...discovery import folders
from ...model import clock
from ...model.session import Ref
from ...model.settings import Exclusions
from ..derive.merge import holds_records
from .peek import Peek


class Refusal(NamedTuple):
    reason: SkipReason
    session: int | None = None


_UNDECIDED = Refusal("undecided")


class ExclusionRule:
    """Decides whether a source is kept out. A refused session gets a tombstone, which keeps out its children too."""

    def __init__(self, archive: Archive, exclusions: Exclusions) -> None:
        self._archive = archive
        self._excluded = folders.spellings(exclusions.folders)

    def refusal(self, seen: Peek) -> Refusal | None:
        if seen.session is None:
            return self._of_nameless(seen, seen.host)
        own, parents = self._own(seen), self._find(seen, [*seen.parents, seen.host])
        captured = bool(own) and holds_records(self._archive.sessions.fields_by_source(own[0]))
        # A transcript that outlived the erasing of a session it names was not found to be its descendant.
        if gone := self._first("forgotten", own[:1] if captured and seen.kind == "transcript" else own + parents):
            return self._refuse(seen, gone)
        pruned = self._first("pruned", own) or self._first("pruned", parents)
        if pruned and not self._resumes(seen, pruned):
            return Refusal("pruned", pruned.session)
        if self._excluded and (barred := self._exclusion(seen, own, parents)):
            return self._refuse(seen, barred)
        if pruned:
            self._archive.skips.reopen(self._archive.tombstones.lift_pruned(pruned.family))
        return _UNDECIDED if self._excluded and not captured and self._is_in_doubt(seen, own, parents) else None

    def is_pruned(self, seen: Peek) -> bool:
        return self._first("pruned", self._own(seen) + self._find(seen, seen.parents)) is not None

    def _of_nameless(self, seen: Peek, host: Ref | None) -> Refusal | None:
        """The refusal of an attachment, a journal, or a transcript that has yet to say whose it is."""
        hosts, tombstones = self._find(seen, [host]), self._archive.tombstones
        owners = tombstones.of_source(seen.vendor, seen.name) + hosts
        if barred := self._first("forgotten", owners) or self._first("pruned", owners) or self._excluding(hosts):
            return Refusal(barred.reason, barred.session)
        if self._excluded and (seen.kind == "transcript" or (host and not self._any_archived(hosts))):
            return _UNDECIDED
        # A family shares one folder, so this may be the output of a member that is kept out.
        if seen.kind == "attachment" and any(map(tombstones.family, hosts)):
            return None if self._archive.messages.previews_of(seen.name) else _UNDECIDED
        return None

    def _resumes(self, seen: Peek, pruned: Tombstone) -> bool:
        """Whether the file carries a pruned family on. Only its records' times tell, since a copy changes all else."""
        last = max(member.updated_at or 0 for member in self._archive.tombstones.family(pruned.family))
        return seen.kind == "transcript" and (seen.updated_at or 0) > last

    def _exclusion(self, seen: Peek, own: list[int], parents: list[int]) -> Tombstone | None:
        if above := self._excluding(parents + own):
            return above
        is_certain = not seen.is_guess or self._named_folder(seen)
        if not (is_certain and folders.lies_in(self._folders(seen), self._excluded)):
            return None
        return Tombstone(0, "excluded", self._archive.sessions.get(parents[0]).root if parents else 0)

    def _excluding(self, sessions: Iterable[int]) -> Tombstone | None:
        """The tombstone that excludes one of the sessions or an ancestor.

        A session that was captured before the settings named its folder has none stored, and gets a new one.
        """
        get = self._archive.sessions.get
        for start in sessions if self._excluded else ():
            number: int | None = get(start).merged_into or start
            while number:
                session = get(number)
                if tombstone := self._first("excluded", [number]):
                    return tombstone
                if session.cwd:
                    then = self._archive.streams.folders(number).get(session.cwd, session.cwd)
                    if folders.lies_in({then, *folders.names(session.cwd)}, self._excluded):
                        return Tombstone(number, "excluded", session.root)
                number = session.parent
        return None

    def _is_in_doubt(self, seen: Peek, own: list[int], parents: list[int]) -> bool:
        if seen.kind == "sidecar":
            return True
        if seen.is_child and seen.parents:
            return not self._any_archived(parents)
        if seen.is_guess and not self._named_folder(seen) and _is_in_mid_turn(seen):
            return True  # Its next call may show that it works in an excluded folder.
        if names := self._folders(seen):
            return folders.UNKNOWN in names or (seen.is_guess and folders.lies_in(names, self._excluded))
        return bool(seen.folder_key) or not (seen.has_messages or self._any_archived(own + parents))

    def _folders(self, seen: Peek) -> Collection[str]:
        if (named := self._named_folder(seen)) and seen.is_guess:
            return folders.names(named)
        if folders.UNKNOWN in seen.folders:  # It may have become readable since.
            return {name for folder in seen.folders if folder != folders.UNKNOWN for name in folders.names(folder)}
        return {*seen.folders, *folders.names(named)} if named else seen.folders

    def _named_folder(self, seen: Peek) -> str | None:
        return seen.folder_key and self._archive.sessions.folder_named(seen.folder_key)

    def _refuse(self, seen: Peek, cause: Tombstone) -> Refusal:
        assert seen.session is not None
        session = self._archive.sessions.find_or_create(seen.session.vendor or seen.vendor, seen.session)
        self._archive.tombstones.add([Tombstone(session, cause.reason, cause.family or session)])
        return Refusal(cause.reason, session)

    def _own(self, seen: Peek) -> list[int]:
        """The session itself first, if it is known, and then what else stands for it."""
        own = self._find(seen, [seen.session, *seen.aliases])
        if seen.session and seen.continues:
            own += (s.id for s in self._archive.sessions.namesakes(seen.session.name) if s.vendor == seen.vendor)
        return own

    def _find(self, seen: Peek, refs: Iterable[Ref | None]) -> list[int]:
        found = (self._archive.sessions.find(ref.vendor or seen.vendor, ref) for ref in refs if ref)
        return [session for session in found if session]

    def _first(self, reason: Reason, sessions: Iterable[int]) -> Tombstone | None:
        return next((t for t in map(self._archive.tombstones.get, sessions) if t and t.reason == reason), None)

    def _any_archived(self, sessions: Iterable[int]) -> bool:
        return any(session.declared or session.merged_into for session in map(self._archive.sessions.get, sessions))


def _is_in_mid_turn(seen: Peek) -> bool:
    """Whether a turn is underway. One that has been silent for an hour counts as killed."""
    return seen.is_running and (seen.updated_at or 0) > clock.now() - clock.HOUR
