"""The folders in which agents keep their files."""

import os
from collections.abc import Mapping
from pathlib import Path

from ..model.errors import KintailError
from ..model.settings import Settings
from ..vendors import PLUGINS
from ..vendors.plugin import Plugin, SingleFile
from .files import Found, Root, walk


def configured(settings: Settings) -> list[Root]:
    """The vendors' own roots and the extra ones in the settings, whether or not they exist."""
    roots: dict[tuple[str, str, str | None], Root] = {}
    for name, plugin in PLUGINS.items():
        extra = [Root(plugin, os.path.normpath(path)) for path in settings.roots.get(name, ())]
        for root in (*usual(plugin, Path.home(), os.environ), *extra):
            roots.setdefault((name, os.path.realpath(root.path), root.only), root)
    return list(roots.values())


def usual(plugin: Plugin, home: Path, environment: Mapping[str, str]) -> list[Root]:
    try:
        return [
            Root(plugin, os.path.normpath(place.path.parent), place.path.name)
            if isinstance(place, SingleFile)
            else Root(plugin, os.path.normpath(place))
            for place in plugin.roots(home, environment)
        ]
    except Exception as error:
        PLUGINS.fail(plugin.name, "naming its folders", error)
        return []


def at(given: Path) -> list[Root]:
    """The roots for a path that the user names: a home folder, a vendor's folder, or something inside one."""
    path = Path(os.path.abspath(given))
    if not path.exists():
        raise KintailError(f"{given} does not exist; name a home folder or an agent's folder")
    for candidates in (_in_home, _vendor_folder, _inside_vendor_folder):
        if roots := [root for plugin in PLUGINS.values() for root in candidates(plugin, path)]:
            return roots
    raise KintailError(f"{given} holds no agent's files; name a home folder, or a copy of a root in `kintail status`")


def _in_home(plugin: Plugin, home: Path) -> list[Root]:
    return [root for root in usual(plugin, home, {}) if os.path.isdir(root.path)]


def _vendor_folder(plugin: Plugin, path: Path) -> list[Root]:
    root = Root(plugin, str(path))
    return [root] if _holds_transcripts(root) else []


def _inside_vendor_folder(plugin: Plugin, path: Path) -> list[Root]:
    if path.is_file() and Root(plugin, str(path.parent)).is_single_file(path.name):
        return [Root(plugin, str(path.parent), path.name)]
    for folder in (path, *path.parents):
        root = Root(plugin, str(folder.parent), str(path.relative_to(folder.parent)))
        if folder.name in plugin.folders and _holds_transcripts(root):
            return [root]
    return []


def _holds_transcripts(root: Root) -> bool:
    return any(isinstance(found, Found) and found.claimed.kind == "transcript" for found in walk(root))
