"""Pi, and its variant OMP: one appended file per session."""

from dataclasses import replace

from ...model.facts import Header, Message
from .. import roots
from ..capabilities import TERSE
from ..plugin import Claimed, Plugin, Record
from . import layout
from .messages import messages_in
from .parser import IGNORED, READ, PiParser


class Pi(Plugin):
    name = "pi"
    version = 2
    roots = roots.pi
    folders = ("",)
    parser = PiParser
    reads, ignores = READ, IGNORED
    ignored_files = (f"*{layout.ARTIFACTS}/*",)
    restates = True
    wire_format = replace(TERSE, end_reason="pi-import")
    programs = (
        "pi",
        "@earendil-works/pi-coding-agent",
        "@mariozechner/pi-coding-agent",
        "omp",
        "@oh-my-pi/pi-coding-agent",
    )
    no_new_session = ("-c", "--continue", "-r", "--resume", "--session", "--no-session")
    session_variable = "PI_SESSION_ID"
    found_by_folder = is_also_a_library = True

    def resume_command(self, name: str, location: str) -> list[str]:
        return ["omp", "--resume", name] if "/.omp/" in location else ["pi", "--session", name]

    def enters(self, folder: str) -> bool:
        return layout.may_hold_sessions(folder)

    def claim(self, path: str) -> Claimed | None:
        return Claimed("transcript", layout.place_of(path)) if layout.is_transcript(path) else None

    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        if record.get("type") == "session":
            # No header marks a subagent, and the wire has no child streams for Pi. A link alone makes a child.
            return Header(layout.session_in(path, record), "not_subagent")
        if intact and record.get("type") != "title":  # OMP keeps a line for the title above the header.
            raise ValueError("the first record is no header")
        return None

    def messages(self, record: Record) -> list[Message]:
        return messages_in(record)
