"""The folders in which agents keep their files."""

import os
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

from ..model.errors import KintailError
from ..model.settings import Settings
from ..vendors import PLUGINS
from ..vendors.plugin import Plugin, SingleFile
from ..vendors.records import parse
from ..vendors.roots import BY_VENDOR
from .files import Found, Root, walk

_WILDCARD = re.compile(r"[*?\[]")
_FILES_TRIED, _BYTES_TRIED = 32, 1 << 20
_MOST_WATCHED_MATCHES = 16  # Linux gives a user 128 inotify instances by default.


def configured(settings: Settings, vendors: Iterable[str] = PLUGINS) -> list[Root]:
    """The vendors' own roots and the extra ones in the settings. A plain path is listed whether or not it exists."""
    roots: dict[tuple[str, object, str | None], Root] = {}
    home = Path.home()
    for name in vendors:
        plugin = PLUGINS[name]
        extra = [root for path in settings.roots.get(name, ()) for root in _matching(plugin, path)]
        for root in (*usual(plugin, home, os.environ), *extra):
            roots.setdefault((name, _identity(root.path), root.only), root)
    return list(roots.values())


def vendors_in_use(settings: Settings, archived: Container[str]) -> list[str]:
    """The working plugins, less the built-in ones with no root here and nothing `archived`, which are not loaded."""
    wanted = (name for name in PLUGINS.names if name in archived or name in settings.roots or _may_have_files(name))
    return [name for name in wanted if name in PLUGINS]


def _may_have_files(vendor: str) -> bool:
    if vendor not in BY_VENDOR or vendor in PLUGINS.from_outside:
        return True
    try:
        return any(map(_exists, BY_VENDOR[vendor](Path.home(), os.environ)))
    except Exception:  # `usual` meets the same error, and reports it.
        return True


def _exists(place: Path | SingleFile) -> bool:
    if isinstance(place, SingleFile):
        return any(_may_exist(os.path.join(folder, place.path.name)) for folder in expand(place.path.parent))
    return any(map(_may_exist, expand(place)))


def _may_exist(path: str) -> bool:
    """Whether the path exists. One that cannot be looked at counts, so that a sweep reports it."""
    try:
        os.lstat(path)
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True


def usual(plugin: Plugin, home: Path, environment: Mapping[str, str]) -> list[Root]:
    """The roots that a plugin names for a home folder."""
    try:
        return [root for place in plugin.roots(home, environment) for root in _roots_at(plugin, place)]
    except Exception as error:
        PLUGINS.fail(plugin.name, "naming its folders", error)
        return []


def worth_watching(roots: list[Root]) -> list[Root]:
    """The plain roots, and the newest of those that patterns found. The others are only polled."""
    matched = sorted((root for root in roots if root.matched), key=_modified, reverse=True)
    return [*(root for root in roots if not root.matched), *matched[:_MOST_WATCHED_MATCHES]]


def expand(pattern: Path) -> list[str]:
    """The folders that match a pattern, or the path itself if it is none.

    A name such as `backup [old]` stands for itself where a folder has it, so no home or variable needs escaping.
    """
    path = os.path.normpath(pattern)
    if not (wildcard := _WILDCARD.search(path)):
        return [path]
    fixed = path.rfind("/", 0, wildcard.start()) + 1
    found = [path[:fixed]]
    for name in path[fixed:].split("/"):
        found = [match for folder in found for match in _folders_named(folder, name)]
    return found


def _roots_at(plugin: Plugin, place: Path | SingleFile) -> list[Root]:
    if not isinstance(place, SingleFile):
        return _matching(plugin, place)
    roots = _matching(plugin, place.path.parent, place.path.name)
    return [root._replace(matched=True) for root in roots] if place.one_of_many else roots


def _matching(plugin: Plugin, path: Path, only: str | None = None) -> list[Root]:
    return [Root(plugin, folder, only, matched=folder != os.path.normpath(path)) for folder in expand(path)]


def _modified(root: Root) -> float:
    try:
        return os.path.getmtime(root.path)
    except OSError:
        return 0.0


def _folders_named(folder: str, name: str) -> list[str]:
    if os.path.isdir(literal := os.path.join(folder, name)):
        return [literal]
    if _WILDCARD.search(name):
        with suppress(OSError), os.scandir(folder) as listing:
            return sorted(entry.path for entry in listing if fnmatchcase(entry.name, name) and os.path.isdir(entry))
    return []


def _identity(path: str) -> object:
    """A value that all names of an existing folder share. One `stat` costs far less than resolving a long path."""
    try:
        status = os.stat(path)
    except OSError:
        return path
    return status.st_dev, status.st_ino


def at(given: Path) -> list[Root]:
    """The roots for a path that the user names: a home folder, a vendor's folder, or something inside one."""
    path = Path(os.path.abspath(given))
    if not path.exists():
        raise KintailError(f"{given} does not exist; name a home folder or an agent's folder")
    for candidates in (_in_home, _vendor_folder, _inside_vendor_folder):
        if roots := [root for plugin in PLUGINS.values() for root in candidates(plugin, path)]:
            # Two vendors can lay out their folders alike, and then only the files' content tells whose this is.
            return roots if candidates is _in_home else list(filter(_is_recognised, roots)) or roots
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
    return any(_transcripts(root))


def _transcripts(root: Root) -> Iterator[Found]:
    return (found for found in walk(root) if isinstance(found, Found) and found.claimed.kind == "transcript")


def _is_recognised(root: Root) -> bool:
    """Whether the root's plugin can judge one of its first few transcripts. Only plain files are put to the test."""
    for found in islice(_transcripts(root), _FILES_TRIED):
        if found.claimed.form != "bytes" or found.claimed.compressed:
            return True
        with suppress(Exception), open(found.path, "rb") as file:  # A plugin raises on a header that is not its own.
            opening = (record for line in file.read(_BYTES_TRIED).splitlines() for record in parse(line).records)
            if any(PLUGINS[found.vendor].judge(found.relative, record, True) for record in opening):
                return True
    return False
