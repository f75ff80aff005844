"""Look at each file before any of it is archived, and remember those that are left out.

With nothing erased and nothing excluded, it reads nothing.
"""

import os
from collections.abc import Callable, Iterable
from functools import cache

from ...archive import Archive
from ...archive.raw.skips import Skip
from ...discovery.files import Found
from ...model import settings
from ...model.session import LOCAL
from ...model.settings import Exclusions, Settings
from ...vendors import PLUGINS
from .exclusion import ExclusionRule
from .left_out import LeftOutReader
from .peek import Content, Peek, peek


class RefusedError(Exception):
    """The filter keeps a source out."""

    def __init__(self, steps: Iterable[None] = ()) -> None:
        self.steps = steps
        """What the caller must do in place of capturing it."""


class CaptureFilter:
    """Keeps sources out of the archive. Use it inside write transactions, each of which begins with `refresh`."""

    def __init__(self, archive: Archive, current: Callable[[], Settings] | None) -> None:
        self.needs_review = False
        """Something has been looked at since the last review, and may decide a file that waits."""
        self._archive = archive
        self._settings = current or cache(lambda: settings.load(PLUGINS.names))
        self._left_out = LeftOutReader(archive)
        self._erasures = 0
        self._exclusions = Exclusions()
        self._admitted: set[tuple[str, str]] = set()

    @property
    def is_active(self) -> bool:
        return bool(self._erasures or self._exclusions.folders)

    def refresh(self) -> bool:
        """Read the exclusions and erasures again. Returns whether an admitted source might now be refused."""
        before, tombstones = (self._erasures, self._exclusions), self._archive.tombstones
        self._exclusions = self._settings().exclusions if self._archive.owner == LOCAL else Exclusions()
        self._erasures = tombstones.erasures()
        tombstones.adopt_exclusions("\n".join((*self._exclusions.folders, *self._exclusions.vendors)))
        if changed := before != (self._erasures, self._exclusions):
            self._admitted.clear()
        return changed

    def admits_vendor(self, found: Found) -> bool:
        if {found.vendor, found.root.plugin.name}.isdisjoint(self._exclusions.vendors):
            return True
        self._archive.skips.save(Skip(os.fsencode(found.path), "", "excluded"))
        return False

    def check(self, found: Found, name: str, content: Content, *, new: bool) -> None:
        """Raise `RefusedError` if the source is kept out.

        With `new`, the content would begin a source. Only the settings can stop a source that exists already.
        """
        if not (self.is_active if new else self._exclusions.folders and (found.path, name) not in self._admitted):
            return
        rule = ExclusionRule(self._archive, self._exclusions)
        seen = peek(found, name, content, whole=False)
        if seen.kind == "transcript" and rule.is_pruned(seen):
            seen = peek(found, name, content, whole=True)
        self.needs_review = True
        place = os.fsencode(found.path), name if found.claimed.form == "database" else ""
        if refusal := rule.refusal(seen):
            self._archive.skips.save(Skip(*place, *refusal, seen.dump()))
            if seen.kind == "transcript" and seen.session and refusal.reason != "pruned":
                raise RefusedError(self._left_out.read(found, name, content, seen.session))
            raise RefusedError
        self._archive.skips.remove(*place)
        if self._exclusions.folders:
            self._admitted.add((found.path, name))

    def review(self) -> set[bytes]:
        """Decide again on the undecided files. Returns the paths that must now be read."""
        rule, skips = ExclusionRule(self._archive, self._exclusions), self._archive.skips
        released: set[bytes] = set()
        self.needs_review, progress = False, True
        while progress:  # One refusal can decide a child, and that its own.
            progress = False
            for skip in skips.undecided():
                refusal = rule.refusal(Peek.load(skip.sighting)) if skip.sighting else None
                if refusal is None:
                    skips.release(skip)
                    released.add(skip.path)
                elif refusal.reason != "undecided":
                    skips.save(skip._replace(reason=refusal.reason, session=refusal.session))
                progress |= refusal is None or refusal.reason != "undecided"
        return released
