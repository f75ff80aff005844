"""GitHub Copilot CLI: one transcript per session, which holds the events of all its descendants too."""

import re
from dataclasses import replace

from ...model.facts import Facts, Header, Message
from ...model.session import Ref
from .. import roots
from ..capabilities import TERSE, Located, WireStream
from ..fields import UUID, table, text, word
from ..plugin import Claimed, Plugin, Record
from ..records import decode
from . import event_types
from .messages import messages_in
from .parser import CopilotParser

_UUID = re.compile(UUID)
_FILE = re.compile(r"session-state/[^/]+(?:\.jsonl|/events\.jsonl|/(?P<sidecar>workspace\.yaml))")
_LONGEST_GENERATED_TITLE = 80


class Copilot(Plugin):
    name = "copilot"
    version = 2
    roots = roots.copilot
    folders = ("session-state",)
    parser = CopilotParser
    reads, ignores = event_types.READ, event_types.IGNORED
    ignored_files = ("session-state/*/files/*",)  # The agent's own scratch files.
    rewinds_in_place = True
    wire_format = replace(TERSE, end_reason="historical-import")
    programs = ("copilot", "@github/copilot")
    resumes_with = ("copilot", "--resume")
    no_new_session = ("--resume", "-r", "--continue", "--connect")
    session_variable = "COPILOT_AGENT_SESSION_ID"
    variable_is_exact = False
    lock_file = "session-state/{session}/inuse.*.hold"

    def enters(self, folder: str) -> bool:
        return folder.count("/") == 1

    def claim(self, path: str) -> Claimed | None:
        """An older release's flat file gets the name that it will have once a newer one has moved it."""
        if not (file := _FILE.fullmatch(path)):
            return None
        if file["sidecar"]:
            return Claimed("sidecar", f"{_session_of(path)}/workspace.yaml")
        return Claimed("transcript", f"{_session_of(path)}/events.jsonl")

    def locate(self, stream: WireStream) -> Located:
        return Located(f"session-state/{stream.root}/events.jsonl")

    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        """No file is a child's, and the path names the session if the first line is lost."""
        if not word(record.get("type")) or type(record.get("data")) is not dict:
            return None
        named = word(table(record["data"]).get("sessionId")) if record["type"] == "session.start" else None
        return Header(Ref(named or _session_of(path)), "not_subagent")

    def messages(self, record: Record) -> list[Message]:
        return messages_in(record)

    def parse_sidecar(self, path: str, content: bytes) -> Record:
        import yaml

        # With this loader every value is text, so a title such as "no" or "1.10" stays as it is.
        workspace = table(yaml.load(decode(content), yaml.BaseLoader))
        if "id" not in workspace:
            raise ValueError("not a workspace")
        return workspace

    def annotate(self, path: str, record: Record, facts: Facts) -> None:
        """Until it has a title, Copilot names a session by its prompt, which it may cut in the middle of a secret."""
        name = " ".join(text(record.get("name") or record.get("summary")).split())
        may_be_cut = len(name) >= _LONGEST_GENERATED_TITLE or name.endswith(("...", "…"))
        is_title = record.get("user_named") == "true" or not may_be_cut
        facts.traits(Ref(_session_of(path))).title = word(name) if is_title else None


def _session_of(path: str) -> str:
    """The name of the session's folder or flat file, without the " copy" of a file manager or a sync tool."""
    name = path.split("/")[1].removesuffix(".jsonl")
    original = _UUID.match(name)
    return original[0] if original else name
