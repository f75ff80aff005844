"""Kimi Code, and the Python Kimi CLI before it: a folder per session, with an appended file for each agent."""

from pathlib import Path

from ...model.facts import Facts, Header, Message
from ...model.session import Ref
from .. import roots
from ..fields import table, word
from ..plugin import Claimed, Plugin, Reader, Record
from . import layout, legacy, sidecars, wire


class Kimi(Plugin):
    name = "kimi"
    version = 1
    roots = roots.kimi
    folders = ("sessions",)
    files = (layout.FOLDER_LIST,)
    reads, ignores = wire.READ | legacy.READ, wire.IGNORED | legacy.IGNORED
    ignored_files = ("sessions/*/context*.jsonl", "sessions/*/tasks/*", "session_index.jsonl")
    restates = True
    unmarked_copies = True  # The older program's forks.
    programs = ("kimi", "kimi-cli", "@moonshot-ai/kimi-code", "kimi-code")  # The last is its process's name.
    no_new_session = ("-S", "--session", "-r", "--resume", "-C", "--continue")

    def resume_command(self, name: str, location: str) -> list[str]:
        """A migrated session is listed under its first id, but is resumed by its folder's name."""
        folder, is_current, _ = location.rpartition(f"/agents/{layout.MAIN}/")
        return ["kimi", "--session", Path(folder).name if is_current else name]

    def enters(self, folder: str) -> bool:
        return layout.leads_to_agents(folder)

    def claim(self, path: str) -> Claimed | None:
        if path == layout.FOLDER_LIST:
            return Claimed("sidecar", path)
        if not layout.place_of(path):
            return None
        return Claimed("transcript" if path.endswith(".jsonl") else "sidecar", path.split("/", 2)[2])

    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        """No line names its session."""
        place = layout.place_of(path)
        return place and Header(place.session, "not_subagent" if place.agent == layout.MAIN else "subagent")

    def reader(self, path: str, header: Header, memory: Record, facts: Facts) -> Reader:
        place = layout.place_of(path)
        parser = legacy.LegacyParser if place and place.is_legacy else wire.WireParser
        return parser(path, header, memory, facts).read

    def record_type(self, record: Record) -> str | None:
        return word(record.get("type")) or word(table(record.get("message")).get("type"))

    def messages(self, record: Record) -> list[Message]:
        return wire.messages_in(record) if "type" in record else legacy.messages_in(record)

    def annotate(self, path: str, record: Record, facts: Facts) -> None:
        sidecars.read(path, record, facts)

    def belongs_to(self, path: str) -> Ref | None:
        place = layout.place_of(path)
        return place and place.session
