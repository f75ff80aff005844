"""Factory Droid: an appended file per session, and a settings file beside it that alone has the tokens."""

import re
from collections.abc import Iterable

from ..model.facts import Header, Message, Usage
from ..model.session import Ref, State
from . import records, roots
from .capabilities import ReadBeside
from .content import anthropic, said
from .fields import UUID, count, embedded, moment, only, opening, remember, table, text, word
from .markup import without_tags, wrapper
from .parser import Parser, reason_in
from .plugin import Claimed, Plugin, Record
from .running_total import growth
from .stores import Item
from .tools import Tools

TOOLS = Tools(
    read=["Read"],
    edit=["Edit", "MultiEdit", "Create", "ApplyPatch"],
    run=["Execute"],
    search=["Grep", "Glob", "LS"],
    fetch=["FetchUrl", "WebSearch"],
    spawn=["Task"],
)

_FILE = re.compile(r"sessions/(?:[^/]+/)?(?P<stem>[^/]+?)\.(?:jsonl|(?P<settings>settings\.json))")
_IDENTITY = ("id", "cwd", "parent", "callingSessionId", "callingToolUseId", "decompSessionType")
_LONGEST_HEADER = 256 << 10
_EXIT_STATUS = re.compile(r"\[Process exited with code -?[1-9]\d*\]\s*\Z")
_CHILD = re.compile(rf"\b(?:task|session)_id: *({UUID})")
_STOPPED: dict[str, State] = dict.fromkeys(("cancelled", "permission_rejected", "process_exit"), "interrupted")


def messages_in(record: Record) -> list[Message]:
    key, message = text(record.get("id")), table(record.get("message"))
    if record.get("type") == "compaction_state":
        return said(key, "system", text(record.get("summaryText")))
    if record.get("type") != "message":
        return []
    if message.get("role") == "assistant":
        return anthropic(key, "assistant", message.get("content"), TOOLS)
    injected = key.startswith("context-") or message.get("visibility") in ("llm_only", "user_only")
    return list(map(_refined, anthropic(key, "system" if injected else "user", message.get("content"), TOOLS)))


def _refined(message: Message) -> Message:
    if message.kind == "tool_result":
        return message._replace(failed=message.failed or _EXIT_STATUS.search(message.text[-80:]) is not None)
    injected = wrapper(message.text) in ("system-reminder", "system-notification")
    return message._replace(role="system") if injected else message


class DroidParser(Parser):
    """Reads a transcript, or the items of a settings file. Keeps in `memory`:

    - `copied_until`: in a fork, the id of the last inherited message, until that has been read
    - `notice`: what the user was told since the last reply, which explains how the turn ended
    - `tasks`: the agent type and description of each open `Task` call
    - `total`: the tokens so far
    """

    listed_when_empty = False

    def read(self, record: Record) -> None:
        match record.get("type") or record.get("table"):
            case "session_start":
                self._identify(record)
                self.memory["copied_until"] = word(record.get("forkedAtMessageId"))
                title = opening(without_tags(text(record.get("sessionTitle")) or text(record.get("title"))))
                self.traits.title = None if title == "New Session" else title
            case "settings":
                self._read_settings(table(record.get("row")))
            case "agent_turn_outcome":
                self._end_turn(text(record.get("reason")))
            case _:
                self._read_message(record)

    def _identify(self, header: Record) -> None:
        self.enter(header.get("cwd"))
        self.enter(header.get("lastCwd"))
        if origin := word(header.get("parent")):
            self.fork_of(Ref(origin))
        elif parent := word(header.get("callingSessionId")):
            self.child_of(Ref(parent), None, word(header.get("callingToolUseId")))

    def _read_settings(self, settings: Record) -> None:
        self._identify(settings)
        tokens, model = table(settings.get("tokenUsage")), word(settings.get("model"))
        read, written = count(tokens.get("cacheReadTokens")), count(tokens.get("cacheCreationTokens"))
        taken, given = count(tokens.get("inputTokens")) + read + written, count(tokens.get("outputTokens"))
        provider = "factory" if model and not model.startswith("custom:") else None
        if usage := growth(Usage(self.session.name, model, taken, read, written, given, provider), self.memory):
            self.spend(usage, None)

    def _read_message(self, record: Record) -> None:
        messages, message = messages_in(record), table(record.get("message"))
        copied_until = self.memory.get("copied_until")
        self.say(messages, moment(record.get("timestamp")), inherited=bool(copied_until))
        self.traits.model = word(message.get("modelId")) or self.traits.model
        if copied_until:
            self.memory["copied_until"] = None if record.get("id") == copied_until else copied_until
        elif message.get("visibility") == "user_only" and messages:
            self.memory["notice"] = reason_in(messages[0].text.partition("\n")[0])
        elif any(message.role != "system" for message in messages):
            self.memory["notice"] = None
            for message in messages:
                self._follow_task(message)

    def _follow_task(self, message: Message) -> None:
        """A child's header names its parent and call, but only that call says what kind of agent it is."""
        tasks = self.memory.setdefault("tasks", {})
        if message.tool == "Task" and message.call:
            given = table(embedded(message.text))
            remember(tasks, message.call, [word(given.get("subagent_type")), word(given.get("description"))])
        elif (task := tasks.pop(message.call, None)) and (child := _CHILD.search(message.text, 0, 400)):
            traits = self.facts.traits(Ref(child[1]))
            traits.agent, traits.title = traits.agent or task[0], traits.title or task[1]

    def _end_turn(self, reason: str) -> None:
        if self.traits.started_at is None:  # It ends a turn that was inherited.
            return
        notice = self.memory.get("notice")
        if reason == "spec_handoff":
            self.end("completed")
        elif reason != "completed":
            self.end(_STOPPED.get(reason, "failed"), notice or reason)
        elif self.traits.state != "completed":
            self.end("no_answer", notice)


class Droid(Plugin):
    name = "droid"
    version = 1
    roots = roots.droid
    folders = ("sessions",)
    parser = DroidParser
    reads = frozenset(("session_start", "message", "compaction_state", "agent_turn_outcome"))
    ignores = frozenset(("todo_state", "session_end"))
    restates = True
    programs = ("droid", "@factory/cli")
    resumes_with = ("droid", "--resume")
    no_new_session = ("-s", "--session-id", "-r", "--resume", "--list-tools")

    def enters(self, folder: str) -> bool:
        return folder.count("/") <= 1

    def claim(self, path: str) -> Claimed | None:
        """The settings are a transcript and no sidecar, so that the tokens are uploaded."""
        if not (file := _FILE.fullmatch(path)):
            return None
        if file["settings"]:
            return Claimed("transcript", file["stem"], form="document", companions=(f"{file['stem']}.jsonl",))
        return Claimed("transcript", f"{file['stem']}.jsonl")

    def gather(self, path: str, document: Record, read: ReadBeside) -> Record:
        """Only the transcript's header says whose the settings are."""
        try:
            header = records.whole(read(f"{_stem(path)}.jsonl", _LONGEST_HEADER).partition(b"\n")[0])
        except (FileNotFoundError, ValueError):
            return {}
        return only(header, _IDENTITY) | {"model": document.get("model"), "tokenUsage": document.get("tokenUsage")}

    def items(self, path: str, document: Record) -> tuple[str, Iterable[Item]]:
        return _stem(path), [Item("settings", "settings", document)] if word(document.get("id")) else []

    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        if record.get("table") == "settings":
            record = record["row"]
        elif record.get("type") != "session_start":
            return None
        spawned = word(record.get("callingSessionId")) or record.get("decompSessionType") == "worker"
        verdict = "subagent" if spawned and not record.get("parent") else "not_subagent"
        return Header(Ref(word(record.get("id")) or _stem(path)), verdict)

    def messages(self, record: Record) -> list[Message]:
        return messages_in(record)


def _stem(path: str) -> str:
    return path.rpartition("/")[2].removesuffix(".jsonl").removesuffix(".settings.json")
