"""Cut a chat into the items that are archived. Only what is named here is taken, which leaves out the input box."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, cast

from ..fields import milliseconds, only, table, tables, text, word
from ..records import Record
from ..stores import Item
from .calls import PART, Call, calls_in, path_of, words_of
from .log import DAMAGED_LINES

SESSION, PROMPT, TEXT, THINKING, CALL, TURN = "session", "prompt", "text", "thinking", "call", "turn"
TASK, REPORT, STATE, UNKNOWN = "task", "report", "state", "unknown"
TABLES = frozenset((SESSION, PROMPT, TEXT, THINKING, CALL, TURN, TASK, REPORT, STATE))
NEEDS_INPUT = 4
"""The `modelState` of a turn that waits for a confirmation or an answer."""

_PROSE = (None, "markdownContent", "markdownVuln", "inlineReference")
_KNOWN_PARTS = frozenset((
    *_PROSE, "thinking", PART, "textEditGroup", "notebookEditGroup", "codeblockUri", "undoStop", "workspaceEdit",
    "prepareToolInvocation", "mcpServersStarting", "progressMessage", "progressTask", "progressTaskSerialized",
    "questionCarousel", "elicitation", "elicitationSerialized", "confirmation", "command", "warning", "treeData",
    "extensions", "multiDiffData", "pullRequest", "hook", "disabledClaudeHooks",
))  # fmt: skip
_FENCE = re.compile(r"\s*`{3,}\w*\s*")
_EDIT_PARTS = ("codeblockUri", "textEditGroup", "notebookEditGroup", "undoStop")
_CANCELLED = 2
_STATES = {0: "running", 1: "completed", _CANCELLED: "interrupted", 3: "failed", NEEDS_INPUT: "running"}


def items_in(name: str, chat: Record) -> Iterator[Item]:
    """A chat's items. A panel that was never used has none."""
    turns = [_Turn(request, index) for index, request in enumerate(tables(chat.get("requests")))]
    if not turns:
        return
    session = only(chat, ("creationDate", "customTitle", DAMAGED_LINES)) | {"requests": [turn.id for turn in turns]}
    yield Item(SESSION, word(chat.get("sessionId")) or name, session, turns[-1].changed_at)
    for turn in turns:
        yield from turn.items()
    yield Item(STATE, "", turns[-1].ending(), turns[-1].changed_at)


class _Turn:
    """One request and its response."""

    def __init__(self, request: Record, index: int) -> None:
        self.id = word(request.get("requestId")) or str(index)
        self._request = request
        self._parts = tables(request.get("response"))
        self._result = table(request.get("result"))
        self._metadata = table(self._result.get("metadata"))
        self._error = table(self._result.get("errorDetails"))
        self._model_state = table(request.get("modelState"))
        self._state = self._find_state()
        self._at = milliseconds(request.get("timestamp"))
        self._ended_at = milliseconds(self._model_state.get("completedAt"))
        self._counts = Counter[str]()
        self.changed_at = None if self._state == "running" else self._ended_at or self._at
        """None while it runs, since only the file's time then tells."""

    def items(self) -> Iterator[Item]:
        request = self._request
        asked = {"text": text(request.get("message")) or text(table(request.get("message")).get("text"))}
        yield self._item(PROMPT, self.id, asked | only(request, ("isSystemInitiated",)))
        calls = calls_in(self._parts, self._metadata)
        last_said = max((i for i, part in enumerate(self._parts) if part.get("kind") in (None, "thinking")), default=-1)
        every_call = [call for placed in calls.values() for call in placed]
        reported = {call.id for call in every_call if call.data.get("result")}
        prose = ""
        for index, part in enumerate([{}, *self._parts], -1):
            prose += self._prose(index)
            thought = _thought(part)
            if thought or index in calls:
                yield from self._words(TEXT, prose)
                yield from self._words(THINKING, thought)
                prose = ""
            for call in calls.get(index, ()):
                yield from self._call(call, is_passed=index < last_said or call.agent in reported)
            if (kind := word(part.get("kind"))) not in _KNOWN_PARTS:
                yield Item(UNKNOWN, text(kind), {})
        yield from self._words(TEXT, prose)
        yield from self._reports(every_call)
        spent = only(request, ("modelId", "completionTokens", "modelTotals")) | only(self._metadata, ("resolvedModel",))
        counts = {kind: self._counts[kind] for kind in (TEXT, THINKING)}
        yield self._item(TURN, self.id, spent | counts | {"completedAt": self._ended_at})

    def ending(self) -> Record:
        """Call it after `items`."""
        state = "no_answer" if self._state == "completed" and not self._counts[TEXT] else self._state
        reason = text(self._error.get("message")) or text(self._error.get("code"))
        return {"request": self.id, "state": state, "reason": reason, "modelState": self._model_state.get("value")}

    def _find_state(self) -> str:
        if self._request.get("isCanceled") or self._error.get("code") == "canceled":
            return "interrupted"
        if self._error:
            return "interrupted" if self._model_state.get("value") == _CANCELLED else "failed"
        if type(value := self._model_state.get("value")) is int:
            return _STATES.get(value, "running")
        return "completed" if "result" in self._request else "running"

    def _item(self, kind: str, key: str, row: Record) -> Item:
        return Item(kind, key, row | {"at": self._at}, self.changed_at)

    def _prose(self, index: int) -> str:
        """What a part adds to the assistant's text."""
        part = self._parts[index] if index >= 0 else {}
        if part.get("kind") == "inlineReference":
            target = table(part.get("inlineReference"))
            path = path_of(target) or path_of(target.get("uri")) or ""
            return f"`{text(part.get('name')) or text(target.get('name')) or path.rpartition('/')[2]}`"
        words = words_of(part) or words_of(part.get("content")) if part.get("kind") in _PROSE else ""
        beside = self._parts[max(index - 1, 0) : index + 2]
        return "" if _FENCE.fullmatch(words) and any(other.get("kind") in _EDIT_PARTS for other in beside) else words

    def _words(self, kind: str, words: str) -> Iterator[Item]:
        if words.strip() and not _FENCE.fullmatch(words):
            yield self._item(kind, f"{self.id} {self._counts[kind]}", {"text": words.strip()})
            self._counts[kind] += 1

    def _call(self, call: Call, is_passed: bool) -> Iterator[Item]:
        """`is_passed`: its maker has spoken since. A part's own `isComplete` is true from the start."""
        row = {"id": call.id, "name": call.name, "agent": call.agent, "shown": call.shown, "edits": call.edits}
        is_over = not call.spawns and (is_passed or self._state == "completed")
        row |= {"arguments": call.arguments, "output": call.output, "isOver": is_over}
        yield self._item(CALL, f"{self.id} {call.id}", row)
        if call.spawns:
            task = only(call.data, ("description", "prompt", "agentName", "modelName"))
            yield self._item(TASK, call.id, task | {"agent": call.id, "parent": call.agent})

    def _reports(self, calls: Iterable[Call]) -> Iterator[Item]:
        """A child's report is in its own part, but must come after its calls, which follow that."""
        for call in calls:
            report = text(call.data.get("result")) or call.output
            if call.spawns and (report or self._state != "running"):
                yield self._item(REPORT, call.id, {"agent": call.id, "text": report, "turn": self._state})


def _thought(part: Record) -> str:
    value = part.get("value") if part.get("kind") == "thinking" else None
    return ("\n".join(map(text, cast("list[Any]", value))) if type(value) is list else text(value)).strip()
