"""Piece together a turn's tool calls.

The response has a part for each call as it was shown, seldom with arguments. The model's own calls and their results
arrive when the turn ends, in its `toolCallRounds`, and in older files their ids match nothing.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, cast

from ..fields import as_text, embedded, only, table, tables, text, word
from ..records import Record

PART = "toolInvocationSerialized"
EDITING = (
    *("create_file", "replace_string_in_file", "multi_replace_string_in_file"),
    *("apply_patch", "insert_edit_into_file", "edit_notebook_file", "text_edit"),
)

# The model's name for each tool that is shown under another.
_NAMES = {
    "copilot_readFile": "read_file",
    "copilot_listDirectory": "list_dir",
    "copilot_createFile": "create_file",
    "copilot_replaceString": "replace_string_in_file",
    "copilot_multiReplaceString": "multi_replace_string_in_file",
    "copilot_applyPatch": "apply_patch",
    "copilot_insertEdit": "insert_edit_into_file",
    "copilot_editNotebook": "edit_notebook_file",
    "copilot_findFiles": "file_search",
    "copilot_findTextInFiles": "grep_search",
    "copilot_searchCodebase": "semantic_search",
    "copilot_fetchWebPage": "fetch_webpage",
    "copilot_runInTerminal": "run_in_terminal",
}
_PART_FIELDS = ("toolId", "toolCallId", "isConfirmed", "subAgentInvocationId")
_DATA_FIELDS = (
    *("kind", "description", "prompt", "result", "agentName", "modelName", "rawInput"),
    *("command", "commandLine", "cwd", "isBackground", "terminalCommandState", "terminalCommandOutput"),
)


@dataclass(slots=True, eq=False)
class Call:
    id: str
    name: str
    shown: Record
    """The allowed fields of its part."""
    arguments: Any = None
    """As the model gave them."""
    output: str | None = None
    """As the model got it."""
    edits: list[Record] = field(default_factory=list[Record])
    """The changes to files that were shown after it."""

    @property
    def data(self) -> Record:
        return table(self.shown.get("toolSpecificData"))

    @property
    def agent(self) -> str | None:
        """The child that made it."""
        return word(self.shown.get("subAgentInvocationId"))

    @property
    def spawns(self) -> bool:
        return self.data.get("kind") == "subagent"


def calls_in(parts: list[Record], metadata: Record) -> dict[int, list[Call]]:
    """The calls that stand at each index of the parts. The hidden ones that come before all others stand at -1."""
    shown = _shown(parts)
    asked = [call for round_ in tables(metadata.get("toolCallRounds")) for call in tables(round_.get("toolCalls"))]
    own = {index: call for index, call in shown.items() if not call.agent}
    places = _match(own, asked)
    all_placed = len(places) == len(own)
    placed, place = {index: [call] for index, call in shown.items()}, -1
    for number, given in enumerate(asked):
        name, its_id = text(given.get("name")), text(given.get("id"))
        call = shown[place := places[number]] if number in places else Call(its_id or str(number), name, {})
        outcome = table(metadata.get("toolCallResults")).get(its_id)
        call.name, call.arguments = name or call.name, given.get("arguments")
        call.output = None if outcome is None else "".join(_texts(table(outcome).get("content")))
        if number not in places and (all_placed or name in EDITING):  # Or else it may be a part under another name.
            placed.setdefault(place, []).append(call)
    _attach_edits(parts, placed)
    return placed


def words_of(message: Any) -> str:
    """Text that is stored plain, or as Markdown under `value`."""
    return text(message) or text(table(message).get("value"))


def path_of(uri: Any) -> str | None:
    return word(table(uri).get("path")) or word(table(uri).get("fsPath"))


def command_in(data: Record) -> str | None:
    line = table(data.get("commandLine"))
    return text(line.get("userEdited")) or text(line.get("original")) or text(data.get("command")) or None


def _shown(parts: list[Record]) -> dict[int, Call]:
    """Some models use an id again. A later call then gets a number after it."""
    uses = Counter[str]()
    shown: dict[int, Call] = {}
    for index, part in enumerate(parts):
        if part.get("kind") == PART:
            given, tool = word(part.get("toolCallId")) or "call", text(part.get("toolId"))
            uses[given] += 1
            its_id = given if uses[given] == 1 else f"{given}.{uses[given]}"
            shown[index] = Call(its_id, _NAMES.get(tool, tool), _allowed(part))
    return shown


def _allowed(part: Record) -> Record:
    uris = table(table(part.get("invocationMessage")).get("uris")).values()
    details = table(part.get("resultDetails"))
    output = details.get("output")
    pieces = (text(piece.get("value")) for piece in tables(output) if piece.get("isText") or not piece.get("mimeType"))
    return only(part, _PART_FIELDS) | {
        "invocationMessage": words_of(part.get("invocationMessage")),
        "pastTenseMessage": words_of(part.get("pastTenseMessage")),
        "paths": list(filter(None, map(path_of, uris))),
        "toolSpecificData": only(table(part.get("toolSpecificData")), _DATA_FIELDS),
        "resultDetails": only(details, ("input", "isError")) | {"output": text(output) or "\n".join(pieces)},
    }


def _match(shown: dict[int, Call], asked: list[Record]) -> dict[int, int]:
    """For each of the model's calls that has a part, that part's index: by id, else by subject, else by tool."""
    places: dict[int, int] = {}
    left = dict(shown)
    for mark_of_shown, mark_of_asked in _MARKS:
        waiting: dict[object, list[int]] = {}
        for index, call in left.items():
            waiting.setdefault(mark_of_shown(call), []).append(index)
        for number, given in enumerate(asked):
            if number not in places and (indices := waiting.get(mark_of_asked(given))):
                places[number] = indices.pop(0)
                del left[places[number]]
    return places


def _shown_id(call: Call) -> str:
    return text(call.shown.get("toolCallId")).partition("__vscode-")[0]


def _asked_id(given: Record) -> str:
    return text(given.get("id")).partition("__vscode-")[0]


def _tool(name: object) -> str:
    return text(name).lower().removeprefix("copilot_").removeprefix("vscode_").replace("_", "")


def _shown_subject(call: Call) -> tuple[str, str]:
    subject = table(call.data.get("commandLine")).get("original") or call.data.get("prompt")
    return _tool(call.name), as_text(subject or next(iter(call.shown["paths"]), None))


def _asked_subject(given: Record) -> tuple[str, str]:
    arguments = table(embedded(given.get("arguments")))
    subject = arguments.get("command") or arguments.get("prompt") or arguments.get("filePath")
    return _tool(given.get("name")), as_text(subject)


def _shown_tool(call: Call) -> str:
    return _tool(call.name)


def _asked_tool(given: Record) -> str:
    return _tool(given.get("name"))


_MARKS = ((_shown_id, _asked_id), (_shown_subject, _asked_subject), (_shown_tool, _asked_tool))


def _attach_edits(parts: list[Record], placed: dict[int, list[Call]]) -> None:
    """A change belongs to the call that named its file, or else the latest that edits. In edit mode there is none."""
    editing: list[Call] = []
    has_calls = any(call.name in EDITING for calls in placed.values() for call in calls)
    for index, part in enumerate(parts):
        editing += (call for call in placed.get(index, ()) if call.name in EDITING)
        if part.get("kind") != "textEditGroup" or not (path := path_of(part.get("uri"))):
            continue
        if not has_calls:
            editing = placed[index] = [Call(f"edit {index}", "text_edit", {}, output="")]
        named = [call for call in editing if path in call.shown.get("paths", ())]
        for call in (named or editing)[-1:]:
            groups = cast("list[Any]", part["edits"]) if type(part.get("edits")) is list else []
            call.edits += ({"path": path, "text": text(edit.get("text"))} for g in groups for edit in tables(g))


def _texts(content: Any) -> Iterator[str]:
    """A result's pieces are strings, or trees whose leaves have `text`."""
    pending, began = tables(content)[::-1], False
    while pending:
        node = pending.pop()
        if words := text(node.get("value")) or text(node.get("text")):
            yield "\n" * (began and bool(node.get("lineBreakBefore") or "value" in node)) + words
            began = not words.endswith("\n")
        pending += tables([node.get("value"), node.get("node"), *tables(node.get("children"))])[::-1]
