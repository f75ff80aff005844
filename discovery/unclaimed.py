"""Find the files under a root that look like transcripts, and that its plugin does not claim.

They are the first sign that a vendor has moved or renamed its files.
"""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice

from .files import Found, Root, walk

_MOST_ENTRIES = 50_000  # A root can also hold an editor's extensions, or whole work trees.
_NOT_ENTERED = ("node_modules", ".git", "__pycache__", "site-packages")
_LINES = re.compile(r".*\.(?:jsonl|ndjson)(?P<compressed>\.gz|\.zst|\.xz|\.bz2)?")
_OPENING = 256 << 10
_SPEAKER = re.compile(rb'"(?:role|type)"\s*:\s*"(?:user|assistant)[".]')


def unclaimed(roots: list[Root]) -> Iterator[tuple[Root, str]]:
    """Each unclaimed path, with its root. One root can lie inside another, so any of them may claim a file."""
    claimed = {found.path for root in roots for found in walk(root) if isinstance(found, Found)}
    for root in roots:
        for entry in islice(_entries(root.path), 0 if root.only else _MOST_ENTRIES):
            if entry.path not in claimed and _looks_like_transcript(root, entry):
                claimed.add(entry.path)
                yield root, entry.path


def _entries(top: str) -> Iterator[os.DirEntry[str]]:
    """The entries below a folder, the shallowest first. Symlinks are not followed."""
    folders = deque([top])
    while folders:
        with suppress(OSError), os.scandir(folders.popleft()) as listing:
            for entry in listing:
                if entry.is_dir(follow_symlinks=False) and entry.name not in _NOT_ENTERED:
                    folders.append(entry.path)
                yield entry


def _looks_like_transcript(root: Root, entry: os.DirEntry[str]) -> bool:
    """Whether it is a file of JSON lines that lies among the transcripts or holds a conversation."""
    name, relative = _LINES.fullmatch(entry.name), entry.path.removeprefix(f"{root.path}/")
    if not (name and entry.is_file(follow_symlinks=False)):
        return False
    if any(fnmatchcase(relative, pattern) for pattern in root.plugin.ignored_files):
        return False
    if name["compressed"] or any(relative.startswith(f"{folder}/") for folder in root.plugin.folders):
        return True
    with suppress(OSError), open(entry.path, "rb") as file:
        return _SPEAKER.search(file.read(_OPENING)) is not None
    return False
