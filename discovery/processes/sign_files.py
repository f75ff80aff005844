"""Find the vendors' pid files and lock files. It reads no process, and so loads quickly."""

import os
import re
from collections.abc import Iterator, Sequence
from glob import escape, glob

from ...model.session import Session
from ...vendors import PLUGINS
from ..files import Root


def matching(root: str, pattern: str, session: str | None) -> Iterator[tuple[str, str]]:
    """Each file that fits the pattern, with what stands for `{session}` in its path."""
    if session and not re.fullmatch(r"[^/\0]+", session):
        return
    expression = re.escape(pattern).replace(r"\*", "[^/]*").replace(r"\{session\}", "([^/]+)", 1)
    named = re.compile(expression.replace(r"\{session\}", r"\1"))
    for relative in sorted(glob(pattern.replace("{session}", escape(session) if session else "*"), root_dir=root)):
        if fit := named.fullmatch(relative):
            yield os.path.join(root, relative), fit[1] if fit.groups() else ""


def may_have_sign(session: Session, roots: Sequence[Root]) -> bool:
    """Whether there is a file that could show the process of the session, or of its top-level session."""
    if (plugin := PLUGINS.get(session.vendor)) is None:
        return False
    patterns = [pattern for pattern in (plugin.lock_file, plugin.pid_file and plugin.pid_file.path) if pattern]
    names = {session.name, session.top_level or session.name}
    folders = (root.path for root in roots if root.plugin is plugin)
    return any(any(matching(folder, pattern, name)) for folder in folders for pattern in patterns for name in names)
