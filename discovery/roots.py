"""The folders in which agents keep their files."""

import os
from pathlib import Path

from ..model.errors import KintailError
from ..model.settings import Settings
from ..vendors import PLUGINS, Plugin
from .files import Found, Root, walk


def configured(settings: Settings) -> list[Root]:
    """The vendors' own roots and the extra ones in the settings, whether or not they exist."""
    roots: dict[tuple[str, str], Root] = {}
    for name, plugin in PLUGINS.items():
        for path in (*plugin.roots(Path.home(), os.environ), *settings.roots.get(name, ())):
            roots.setdefault((name, os.path.realpath(path)), Root(plugin, os.path.normpath(path)))
    return list(roots.values())


def at(given: Path) -> list[Root]:
    """The roots for a path that the user names: a home folder, a vendor's folder, or something inside one."""
    path = Path(os.path.abspath(given))
    if not path.exists():
        raise KintailError(f"{given} does not exist; name a home folder or an agent's folder")
    for candidates in (_in_home, _vendor_folder, _inside_vendor_folder):
        if roots := [root for plugin in PLUGINS.values() for root in candidates(plugin, path)]:
            return roots
    examples = " or ".join(str(plugin.roots(Path("~"), {})[0]) for plugin in PLUGINS.values())
    raise KintailError(f"{given} holds no agent's files; name a home folder, or a copy of {examples}")


def _in_home(plugin: Plugin, home: Path) -> list[Root]:
    return [Root(plugin, str(path)) for path in plugin.roots(home, {}) if path.is_dir()]


def _vendor_folder(plugin: Plugin, path: Path) -> list[Root]:
    root = Root(plugin, str(path))
    return [root] if _holds_transcripts(root) else []


def _inside_vendor_folder(plugin: Plugin, path: Path) -> list[Root]:
    for folder in (path, *path.parents):
        root = Root(plugin, str(folder.parent), str(path.relative_to(folder.parent)))
        if folder.name in plugin.folders and _holds_transcripts(root):
            return [root]
    return []


def _holds_transcripts(root: Root) -> bool:
    return any(isinstance(found, Found) and found.claimed.kind == "transcript" for found in walk(root))
