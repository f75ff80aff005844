"""The blocks of text in which a message is shown. Every renderer shows the same ones, each in its own way."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, Literal, NamedTuple

import orjson

from ...model.message import Action, Edit, Message
from ...vendors.fields import table
from ...vendors.patches import PATCH_START
from ..changes.diff import diff, lines_of

Form = Literal["typed", "prose", "plain", "command", "diff", "argument", "output"]

_HUNK_BREAK = "@@"
_LONGEST_OPTION = 200  # Characters. A longer argument of an edit is its text, which the diff shows.


class Block(NamedTuple):
    form: Form
    """Only `prose` is Markdown. Each line of a `diff` starts with its sign."""
    text: str
    label: str = ""
    """The name of an argument, or the file of a diff."""

    def count(self, sign: str) -> int:
        """How many lines a diff adds or removes."""
        return sum(line.startswith(sign) for line in self.text.split("\n")) if self.form == "diff" else 0


def blocks_of(message: Message, folder: str | None) -> list[Block]:
    """The blocks of a message that has passed the sanitizer. Paths within the folder are made relative."""
    if message.kind == "tool_call":
        return list(_call(message.text, message.action or Action(), folder))
    if message.kind == "tool_result":
        return [Block("output", message.text)]
    forms: dict[str, Form] = {"user": "typed", "assistant": "prose"}
    return [Block(forms.get(message.role, "plain"), message.text)]


def relative(path: str, folder: str | None) -> str:
    return path.removeprefix(f"{folder}/") if folder else path


def _call(text: str, action: Action, folder: str | None) -> Iterator[Block]:
    """What the call does, and then the arguments that this leaves unsaid."""
    arguments = _arguments(text)
    is_free_text = not arguments and text.strip() not in ("", "{}", (action.command or "").strip())
    has_diff = any(edit.old != "" or edit.new != "" or edit.moved_from for edit in action.edits)
    if action.command:
        yield Block("diff" if PATCH_START in action.command else "command", action.command)
        arguments = {name: value for name, value in arguments.items() if value != action.command}
    if has_diff:
        for _, edits in groupby(action.edits, key=lambda edit: (edit.path, edit.old is None)):
            yield _diff(list(edits), folder)
        shown = {said for edit in action.edits for said in edit}
        arguments = {name: value for name, value in arguments.items() if _is_option(value) and value not in shown}
    if is_free_text and not (action.command or has_diff):
        yield Block("plain", text)
    elif is_free_text and (action.command or (action.kind != "edit" and action.steps != 1)):
        yield Block("argument", text, "program")  # It may do more than the blocks above show.
    for name, value in arguments.items():
        shown = value if isinstance(value, str) else orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()
        yield Block("argument", shown, name)


def _arguments(text: str) -> dict[str, Any]:
    """A call's arguments by name, if they are a JSON object."""
    try:
        given = orjson.loads(text)
        orjson.dumps(given)  # It reads deeper nesting than it writes.
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return {}
    return table(given)


def _is_option(value: object) -> bool:
    if isinstance(value, str):
        return 0 < len(value) <= _LONGEST_OPTION and "\n" not in value
    return isinstance(value, int) and bool(value)


def _diff(edits: list[Edit], folder: str | None) -> Block:
    """The edits of one file."""
    hunks = ("\n".join(sign + line for sign, line in diff(lines_of(edit.old), lines_of(edit.new))) for edit in edits)
    first, label = edits[0], relative(edits[0].path, folder)
    if first.moved_from:
        label += f" (moved from {relative(first.moved_from, folder)})"
    elif first.old is None:
        label += " (deleted)" if first.new is None else " (whole file)"
    return Block("diff", f"\n{_HUNK_BREAK}\n".join(filter(None, hunks)), label)
