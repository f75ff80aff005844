"""The folders that a session's records show it at work in. Its header has only a hash of the first."""

import os
import re
from collections.abc import Iterator
from hashlib import sha256
from typing import Any, cast

from ...model.facts import Message
from ..fields import table, tables, word
from ..plugin import Record
from .messages import SESSION_CONTEXT

_WORKSPACE = re.compile(r"Workspace Directories:\*\*\n((?: +- .+\n)+)")
_LISTED = re.compile(r" +- (.+)\n")


def project_hash(folder: str) -> str:
    return sha256(folder.encode()).hexdigest()


def in_fields(fields: Record) -> Iterator[str]:
    listed = fields.get("directories")
    return filter(None, map(word, cast(list[Any], listed) if type(listed) is list else []))


def in_context(message: Message) -> list[str]:
    workspace = _WORKSPACE.search(message.text) if message.text.startswith(SESSION_CONTEXT) else None
    return _LISTED.findall(workspace[1]) if workspace else []


def in_calls(record: Record, cwd: str | None) -> Iterator[str]:
    for call in tables(record.get("toolCalls")):
        arguments = table(call.get("args"))
        given = word(arguments.get("dir_path")) or word(arguments.get("directory"))
        if (
            given
            and call.get("name") == "run_shell_command"
            and os.path.isabs(folder := os.path.join(cwd or "", given))
        ):
            yield folder
