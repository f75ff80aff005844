"""The folders that a record shows the thread at work in."""

import os
import re
from collections.abc import Iterator
from urllib.parse import unquote

from ..fields import table, text, word
from ..plugin import Record

FOLDER_KEYS = frozenset(("item", "thread_settings", "cwd", "arguments", "input"))
"""A payload with none of these names no folder."""

# In a call's JSON arguments, or in the JavaScript of an `exec` cell.
_WORKDIR = re.compile(r"""workdir["']?\s*:\s*["'`]([^"'`\n]{1,4096})""")


def folders_in(payload: Record, cwd: str | None) -> Iterator[str]:
    holder = payload.get("item") or payload.get("thread_settings") or payload
    if folder := word(table(holder).get("cwd")):
        yield unquote(folder.removeprefix("file://")) if folder.startswith("file://") else folder
    if call := text(payload.get("arguments") or payload.get("input")):
        for workdir in _WORKDIR.findall(call):
            yield os.path.join(cwd or "", workdir)
