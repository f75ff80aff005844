"""OpenAI Codex: one rollout file per thread."""

import re

from ...model.facts import Facts, Header, Message
from ...model.session import Ref
from .. import roots
from ..capabilities import WireFormat
from ..fields import UUID, table, text, word
from ..plugin import Claimed, Plugin, Record
from . import record_types
from .header import is_subagent
from .messages import messages_in, unwrap
from .rollout import Rollout

_NAMES = "session_index.jsonl"
_ROLLOUT = re.compile(r"(?:archived_)?sessions/(?:.*/)?(rollout-[^/]*)\.jsonl(\.zst)?")
_UP_TO_LAST_ID = re.compile(rf".*{UUID}")


class Codex(Plugin):
    name = "codex"
    version = 3
    roots = roots.codex
    folders = ("sessions", "archived_sessions")
    files = (_NAMES,)
    parser = Rollout
    reads = record_types.READ
    ignores = record_types.IGNORED
    restates = True
    wire_format = WireFormat()
    programs = ("codex", "@openai/codex")
    resumes_with = ("codex", "resume")
    no_new_session = ("resume", "--ephemeral")
    session_variable = "CODEX_THREAD_ID"
    request_session_key = "threadId"
    lock_file = "thread-writer-locks/{session}.lock"
    service_arguments = ("app-server",)

    def claim(self, path: str) -> Claimed | None:
        if path == _NAMES:
            return Claimed("journal", path)
        if not (rollout := _ROLLOUT.fullmatch(path)):
            return None
        original = _UP_TO_LAST_ID.match(rollout[1])  # Without the " copy" of a file manager or a sync tool.
        return Claimed("transcript", original[0] if original else rollout[1], compressed=bool(rollout[2]))

    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        kind, payload = unwrap(record)
        thread = word(payload.get("id")) if kind == "session_meta" else None
        # A later header is an ancestor's, copied with its history, unless the file is named after it.
        if thread and (intact or thread in path.rpartition("/")[2]):
            return Header(Ref(thread), "subagent" if is_subagent(payload) else "not_subagent")
        if intact:
            raise ValueError("the first record is no header")
        return None

    def record_type(self, record: Record) -> str | None:
        kind, payload = unwrap(record)
        return f"{kind}/{text(payload.get('type'))}" if kind in ("response_item", "event_msg") else kind or None

    def needs(self, record: Record) -> Ref | None:
        """`history_base` names a file, whose id is not its thread's after a revert."""
        payload = table(record.get("payload"))
        base = word(table(payload.get("history_base")).get("thread_id"))
        return Ref(word(payload.get("forked_from_id")) or word(payload.get("id")) or base) if base else None

    def annotate(self, path: str, record: Record, facts: Facts) -> None:
        if (thread := word(record.get("id"))) and (title := word(record.get("thread_name"))):
            facts.traits(Ref(thread)).title = title

    def messages(self, record: Record) -> list[Message]:
        return messages_in(record)
