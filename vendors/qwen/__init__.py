"""Qwen Code: an appended file per session, and one with a sidecar for each of its descendants."""

import re

from ...model.facts import Facts, Header, Message
from ...model.session import Ref
from .. import roots
from ..capabilities import PidFile
from ..fields import moment, table, word
from ..plugin import Claimed, Plugin, Record
from .messages import messages_in
from .parser import IGNORED, READ, QwenParser, report_ending

_FOLDER = re.compile(r"projects/[^/]+(?:/chats(?:/archive)?|/subagents(?:/[^/]+)?)?")
_CHAT = re.compile(r"projects/[^/]+/chats/(?:archive/)?([^/.]+\.jsonl)")
_CHILD = re.compile(r"projects/[^/]+/subagents/((?P<root>[^/]+)/agent-(?P<agent>[^/]+)\.(?:jsonl|meta\.json))")


class Qwen(Plugin):
    name = "qwen"
    version = 1
    roots = roots.qwen
    folders = ("projects",)
    parser = QwenParser
    reads, ignores = READ, IGNORED
    ignored_files = ("projects/*/chats/*.ledger.jsonl",)
    programs = ("qwen", "@qwen-code/qwen-code")
    resumes_with = ("qwen", "--resume")
    no_new_session = ("-c", "--continue", "-r", "--resume")
    session_variable = "QWEN_CODE_SESSION_ID"
    variable_is_exact = False
    subagent_variable = "QWEN_CODE_AGENT_ID"
    pid_file = PidFile("projects/*/chats/{session}.runtime.json")  # A headless run writes none.
    service_arguments = ("serve", "--acp")

    def enters(self, folder: str) -> bool:
        return _FOLDER.fullmatch(folder) is not None

    def claim(self, path: str) -> Claimed | None:
        file = _CHAT.fullmatch(path) or _CHILD.fullmatch(path)
        return file and Claimed("transcript" if path.endswith(".jsonl") else "sidecar", file[1])

    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        if not (root := word(record.get("sessionId"))):
            return None
        child = _CHILD.fullmatch(path)
        if agent := word(record.get("agentId")) or (child and child["agent"]):
            return Header(Ref(agent, root), "subagent")  # Its id is only as unique as the provider's call ids.
        return Header(Ref(root), "not_subagent")

    def record_type(self, record: Record) -> str | None:
        kind = word(record.get("type"))
        return word(record.get("subtype")) or kind if kind == "system" else kind

    def messages(self, record: Record) -> list[Message]:
        return messages_in(record)

    def annotate(self, path: str, record: Record, facts: Facts) -> None:
        if not (place := _CHILD.fullmatch(path)):
            return
        root = word(record.get("parentSessionId")) or place["root"]
        child, parent = Ref(word(record.get("agentId")) or place["agent"], root), word(record.get("parentAgentId"))
        traits = facts.traits(child)
        traits.agent, traits.title = word(record.get("agentType")), word(record.get("description"))
        traits.model = word(record.get("model")) or word(table(record.get("persistedCliFlags")).get("model"))
        report_ending(traits, record.get("status"), record.get("lastError"), moment(record.get("lastUpdatedAt")))
        call, at = word(record.get("toolUseId")), moment(record.get("createdAt"))
        facts.link(child, Ref(parent, root) if parent else Ref(root), "sidecar", call, at)
