"""Read the steps of one conversation."""

import posixpath
import re

from ...model.facts import Facts, Header, Message, Usage
from ...model.message import Action
from ...model.session import Ref
from ..fields import as_text, count, embedded, folder_in_uri, moment, remember, table, tables, text, word
from ..parser import Parser
from ..records import Record
from .steps import ERROR, PROMPT, RESPONSE, USAGE, call_answered_by, is_result, key_of, messages_in

_MODEL = re.compile(r"setting `Model Selection` from .{1,80}? to (.{1,80}?)\.(?:\s|$)")
_OWN_FOLDER = "/.gemini/"  # It keeps its plans and skills there, whatever the workspace.
_CHILD = re.compile(r'"conversationId":\s*"([\w-]+)"')
_WORKSPACE = re.compile(r'"workspaceUris":\s*\[\s*"([^"]+)"')


def folder_key(name: str) -> str:
    return f"antigravity {name}"


class AntigravityParser(Parser):
    """Keeps in `memory`:

    - `reached`: the number of the newest step that bore on the state, since steps can be written out of order
    - `open`: the newest response's calls
    - `spawns`: for each open `invoke_subagent` call, the type and role of each child
    - `counted`: the steps have token counts of their own
    """

    def __init__(self, path: str, header: Header, memory: Record, facts: Facts) -> None:
        super().__init__(path, header, memory, facts)
        self.traits.fullness = 2 if path.endswith("_full.jsonl") else 1
        self.traits.folder_key, self.traits.cwd_is_guess = folder_key(self.session.name), True

    def read(self, record: Record) -> None:
        messages, at = messages_in(record, str(self.traits.fullness)), moment(record.get("created_at"))
        if record.get("type") == USAGE:  # kcap's client makes these from a database.
            if not self.memory.get("counted"):
                self._count(f"row {record.get('gen_row')}", record, at)
            return
        for message in messages:
            self._note(message, record)
        number = count(record.get("step_index"))
        is_late = number < self.memory.get("reached", 0) and record["type"] != PROMPT
        with self.keeping_state(is_late):
            self.say(messages, at)
            self._note_ending(record, messages)
        if not is_late and any(message.role != "system" for message in messages):
            self.memory["reached"] = number
        if is_result(record):
            self._link_children(record, at)
        self.traits.model = word(record.get("model")) or self.traits.model
        if self._count(key_of(record), record, at):
            self.memory["counted"] = True

    def _note(self, message: Message, step: Record) -> None:
        """Take the model, the folder and the children's roles from a message that gives them."""
        if message.role == "system" and step.get("type") == PROMPT and (chosen := _MODEL.search(message.text)):
            self.traits.model = chosen[1]
        elif message.tool == "invoke_subagent" and message.call:
            given = table(embedded(message.text))
            roles = [[word(a.get("TypeName")), word(a.get("Role"))] for a in tables(given.get("Subagents")) or [given]]
            remember(self.memory.setdefault("spawns", {}), message.call, roles)
        elif message.action:
            self._guess_folder(message.tool, message.action)

    def _guess_folder(self, tool: str | None, action: Action) -> None:
        """The first folder that it lists, edits or runs a command in stands for its own. All count for exclusions."""
        is_listed = tool == "list_dir"
        around = (path if is_listed or action.kind == "search" else posixpath.dirname(path) for path in action.paths)
        for folder in (action.folder or "", *around):
            if folder.startswith("/") and _OWN_FOLDER not in f"{folder}/":
                self.facts.folder(folder)
                if not self.traits.cwd and (is_listed or action.kind in ("run", "edit")):
                    self.enter(folder)

    def _note_ending(self, step: Record, messages: list[Message]) -> None:
        kind, status = step.get("type"), step.get("status")
        if kind == RESPONSE:
            self.memory["open"] = [message.call for message in messages if message.kind == "tool_call"]
        if kind == ERROR and call_answered_by(step) in self.memory.get("open", ()):
            self.facts.failed(self.session, call_answered_by(step))
        elif (kind == ERROR and self.traits.state == "running") or (kind, status) == (RESPONSE, "ERROR"):
            self.end("failed", as_text(step.get("error")) or step.get("content"))
        elif (kind, status) == (RESPONSE, "CANCELED"):
            self.end("interrupted", status)

    def _link_children(self, step: Record, at: int | None) -> None:
        """The result has prose around one JSON object per child. Any other tool's output may only be quoting one."""
        call = call_answered_by(step)
        roles = self.memory.get("spawns", {}).pop(call, None)
        if roles is None and step.get("type") != "INVOKE_SUBAGENT":
            return
        _, *pieces = _CHILD.split(text(step.get("content")))
        names = pieces[::2]
        for index, (name, rest) in enumerate(zip(names, pieces[1::2], strict=True)):
            self.spawned(Ref(name), call, at)
            if roles and len(roles) == len(names):
                child = self.facts.traits(Ref(name))
                child.agent, child.title = roles[index]
            if (workspace := _WORKSPACE.search(rest)) and (folder := folder_in_uri(workspace[1])):
                self.facts.name_folder(folder_key(name), folder)

    def _count(self, key: str, step: Record, at: int | None) -> bool:
        """Returns whether the step has token counts. Its `input_tokens` leave out the cache."""
        taken, read, given = (count(step.get(f"{name}_tokens")) for name in ("input", "cache_read", "output"))
        if taken or read or given:
            model = word(step.get("model")) or _model_id(self.traits.model)
            self.spend(Usage(key, model, taken + read or None, read, 0, given or None, "antigravity"), at)
        return bool(taken or read or given)


def _model_id(shown: str | None) -> str | None:
    """`Gemini 3.5 Flash (Medium)` as the price list spells it: `gemini-3.5-flash`."""
    return shown and "-".join(shown.partition("(")[0].lower().split())
