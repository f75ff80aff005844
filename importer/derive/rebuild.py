"""Derive a vendor's data again when its plugin, or one that overhears it, is new."""

from ...archive import Archive
from ...archive.plugins import Adopted
from ...model.errors import NewerArchiveError
from ...vendors import PLUGINS
from ...vendors.registry import is_ours
from .deriver import Deriver


def adopt_plugins(archive: Archive, deriver: Deriver) -> bool:
    """Returns whether any sources now await deriving."""
    stored, adopted = archive.plugins.adopted(), False
    listeners = {f"{listener.name} {listener.version}" for listener in PLUGINS.listeners}
    for name, plugin in PLUGINS.items():
        before = stored.get(name)
        if before and before.version == plugin.version and listeners <= before.listeners:
            if listeners != before.listeners:  # One has gone. Should it return, it will have missed some lines.
                archive.plugins.save(name, Adopted(plugin.version, listeners))
            continue
        # Going back to an older plugin from outside is its user's affair, and must not stop the other vendors.
        if before and before.version > plugin.version and is_ours(type(plugin).__module__):
            path = archive.database.path
            raise NewerArchiveError(f"{path} was read by a newer kintail's {name} plugin; upgrade kintail")
        deriver.batch.touched |= archive.plugins.adopt(name, Adopted(plugin.version, listeners))
        deriver.settle()
        adopted = True
    return adopted
