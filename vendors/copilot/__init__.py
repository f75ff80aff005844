"""GitHub Copilot CLI: a folder per session, whose one transcript holds the events of all its descendants too."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ...model.facts import Facts, Header, Message
from ...model.session import Ref
from ..capabilities import TERSE, Located, WireStream
from ..fields import UUID, table, word
from ..plugin import Claimed, Plugin, Reader, Record, default_and_override
from . import workspace
from .events import Events
from .messages import messages_in

_UUID = re.compile(UUID)
_FILE = re.compile(r"session-state/[^/]+/(events\.jsonl|workspace\.yaml)")


class Copilot(Plugin):
    name = "copilot"
    version = 1
    folders = ("session-state",)
    wire_format = replace(TERSE, end_reason="historical-import")
    programs = ("copilot", "@github/copilot")
    no_new_session = ("--resume", "-r", "--continue", "--connect")
    session_variable = "COPILOT_AGENT_SESSION_ID"
    variable_is_exact = False

    def roots(self, home: Path, environment: Mapping[str, str]) -> list[Path]:
        return default_and_override(home / ".copilot", environment.get("COPILOT_HOME"))

    def enters(self, folder: str) -> bool:
        return folder.count("/") == 1

    def claim(self, path: str) -> Claimed | None:
        if not (file := _FILE.fullmatch(path)):
            return None
        return Claimed("transcript" if file[1] == "events.jsonl" else "sidecar", f"{_session_of(path)}/{file[1]}")

    def locate(self, stream: WireStream) -> Located:
        return Located(f"session-state/{stream.root}/events.jsonl")

    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        """No file is a child's, and the folder names the session if the first line is lost."""
        if not word(record.get("type")) or type(record.get("data")) is not dict:
            return None
        named = word(table(record["data"]).get("sessionId")) if record["type"] == "session.start" else None
        return Header(Ref(named or _session_of(path)), "not_subagent")

    def reader(self, path: str, header: Header, memory: Record, facts: Facts) -> Reader:
        return Events(header.session, memory, facts).read

    def messages(self, record: Record) -> list[Message]:
        return messages_in(record)

    def parse_sidecar(self, path: str, content: bytes) -> Record:
        return workspace.parse(content)

    def annotate(self, path: str, record: Record, facts: Facts) -> None:
        facts.traits(Ref(_session_of(path))).title = workspace.title_in(record)


def _session_of(path: str) -> str:
    """The folder's name, without the " copy" of a file manager or a sync tool."""
    folder = path.split("/")[1]
    original = _UUID.match(folder)
    return original[0] if original else folder
