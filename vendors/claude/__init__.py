"""Claude Code: a file per session, with its children and spilled output in a folder beside it."""

from collections.abc import Sequence

from ...model.facts import Facts, Header, Message
from ...model.session import Ref
from .. import roots
from ..capabilities import Located, PidFile, WireFormat, WireStream
from ..fields import word
from ..plugin import Claimed, Plugin, Record
from . import layout, record_types
from .companions import read_companion
from .messages import messages_in
from .transcript import Transcript


class Claude(Plugin):
    name = "claude"
    version = 4
    roots = roots.claude
    folders = ("projects",)
    parser = Transcript
    reads = record_types.READ
    ignores = record_types.IGNORED
    unmarked_copies = True
    wire_format = WireFormat(named_in_batches=False, default_agent_type="task", child_takes_root_path=True)
    programs = ("claude", "@anthropic-ai/claude-code")
    resumes_with = ("claude", "--resume")
    no_new_session = ("--resume", "-r", "--continue", "-c", "--no-session-persistence")
    session_variable = "CLAUDE_CODE_SESSION_ID"
    variable_is_exact = False
    request_call_key = "claudecode/toolUseId"
    pid_file = PidFile(
        "sessions/*.json",
        session="sessionId",
        start_ticks="procStart",
        pid_domain="pidDomain",
        written_at="updatedAt",
        waiting_for="waitingFor",
        pane="tmux",
        idle=("status", "idle"),
    )

    def claim(self, path: str) -> Claimed | None:
        return layout.claim(path)

    def locate(self, stream: WireStream) -> Located:
        below = f"/subagents/agent-{stream.agent}" if stream.agent else ""
        return Located(f"projects/-/{stream.root}{below}.jsonl")

    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        """There is no header: bookkeeping comes first, and the first record of the conversation decides."""
        if type(record.get("isSidechain")) is not bool or not word(record.get("uuid")):
            return None
        agent = layout.agent_of(path)
        if agent is None:
            # Not `sessionId`: a fork's first record can keep its origin's.
            return Header(Ref(layout.stem(path)), "not_subagent")
        top_level = word(record.get("sessionId")) or layout.session_folder(path) or ""
        child = Ref(word(record.get("agentId")) or agent, top_level)
        return Header(child, "subagent", continues=intact and record.get("parentUuid") is not None)

    def same_agent(self, header: Header, others: Sequence[Header]) -> bool:
        """Children's ids get reused, so two sessions share a child only if one of its files carries another on."""
        return header.continues or all(other.continues for other in others)

    def belongs_to(self, path: str) -> Ref | None:
        folder = layout.session_folder(path)
        return Ref(folder) if folder else None

    def annotate(self, path: str, record: Record, facts: Facts) -> None:
        read_companion(path, record, facts)

    def messages(self, record: Record) -> list[Message]:
        return messages_in(record)
