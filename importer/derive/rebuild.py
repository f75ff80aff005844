"""Derive a vendor's data again whenever the same lines would give other facts."""

from collections.abc import Collection, Iterable
from functools import cache
from typing import TYPE_CHECKING
from zlib import crc32

from ...archive import Archive
from ...archive.facts.plugins import Adopted
from ...model.errors import NewerArchiveError
from ...vendors import PLUGINS
from ...vendors.plugin import Plugin
from ...vendors.registry import is_listener, is_ours

if TYPE_CHECKING:  # Every reading command asks `outdated`, and must not wait for this import.
    from .deriver import Deriver

_FACTS_VERSION = 2  # Raise it when kintail itself derives something new from the same messages.


def adopt_plugins(archive: Archive, deriver: "Deriver") -> bool:
    """Returns whether any sources now await deriving."""
    listeners, newer = _readers_of_every_vendor(), dict[str, Adopted]()
    versions = archive.plugins.versions_with(listeners)
    changed = {plugin.name: plugin for plugin in PLUGINS.working if versions.get(plugin.name) != plugin.version}
    stored = archive.plugins.adopted() if changed else {}
    for name, plugin in changed.items():
        before = stored.get(name)
        if before and _is_current(before, plugin.version, listeners):
            # A listener has gone. Should it return, it will have missed some lines.
            archive.plugins.save(name, Adopted(plugin.version, listeners))
            continue
        # Going back to an older plugin from outside is its user's affair, and must not stop the other vendors.
        if before and before.version > plugin.version and is_ours(type(plugin).__module__):
            path = archive.database.path
            raise NewerArchiveError(f"{path} was read by a newer kintail's {name} plugin; upgrade kintail")
        newer[name] = Adopted(plugin.version, listeners)
    if newer:
        deriver.batch.touched |= archive.plugins.adopt(newer)
        deriver.apply()
    return bool(newer)


def outdated(archive: Archive) -> set[str]:
    """The vendors whose data the next import will derive again."""
    listeners = _readers_of_every_vendor()
    stored = ((name, before) for name, before in archive.plugins.adopted().items() if name in PLUGINS)
    return {name for name, before in stored if not _is_current(before, PLUGINS[name].version, listeners)}


def is_settled(archive: Archive, vendors: Collection[str]) -> bool:
    """Whether nothing is outdated, as far as shows without loading the plugins of other vendors.

    A change to one of those waits until there are lines to derive, which always begins with `adopt_plugins`.
    """
    plugins = [PLUGINS[name] for name in vendors]
    stored, listeners = archive.plugins.adopted(), _readers(filter(is_listener, plugins), tuple(vendors))
    if any(name not in stored and name in PLUGINS for name in PLUGINS.names):
        return False
    return all(_is_current(stored[plugin.name], plugin.version, listeners) for plugin in plugins)


def _is_current(before: Adopted, version: int, listeners: set[str]) -> bool:
    return before.version == version and listeners <= before.listeners


def _readers_of_every_vendor() -> set[str]:
    return _readers(PLUGINS.listeners, tuple(PLUGINS))


def _readers(listeners: Iterable[Plugin], vendors: tuple[str, ...]) -> set[str]:
    """All that bears on a vendor's facts besides its own plugin. An addition to this set calls for a rebuild."""
    versions = (f"{listener.name} {listener.version}" for listener in listeners)
    return {f"facts {_FACTS_VERSION}", *versions, *_ways_to_launch(vendors)}


@cache
def _ways_to_launch(vendors: tuple[str, ...]) -> frozenset[str]:
    """A checksum for each plugin, since the list is stored with every vendor and compared at every write."""
    return frozenset(
        f"{plugin.name} {crc32(repr((plugin.programs, plugin.no_new_session)).encode()):08x}"
        for plugin in (PLUGINS[name] for name in vendors)
        if plugin.programs
    )
