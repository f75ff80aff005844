"""One row of a conversation: a message, or a call with its result."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from ...archive.facts.messages import StoredMessage
from ...model.message import Action, Message
from ..agent import Agent
from ..text import one_line, shortened
from .blocks import Block, blocks_of, relative

_PREVIEW = 160  # Characters.


@dataclass(frozen=True)
class Entry:
    """A message, and its result if it is a call. Both have passed the sanitizer."""

    part: ClassVar[str] = "entry"
    agent: Agent
    number: int
    """The message's place in its session, counting from 1."""
    stored: StoredMessage
    message: Message
    result: Message | None = None
    result_number: int | None = None
    failed: bool = False
    program_numbers: tuple[int, ...] = ()
    """The message numbers of the program that ran this step, if that has no row. Links to them lead here."""

    @property
    def is_speech(self) -> bool:
        return self.message.kind == "text" and self.message.role in ("user", "assistant")

    @property
    def is_harness(self) -> bool:
        return self.message.kind == "text" and self.message.role == "system"

    @property
    def label(self) -> str:
        """Who speaks, or which tool is called."""
        message = self.message
        if message.kind == "tool_call":
            return message.tool or "Tool"
        if message.kind == "tool_result":
            return f"{message.tool} result" if message.tool else "Result"
        if message.kind == "thinking":
            return "Thinking"
        # What a subagent is told in the user's role comes, as a rule, from another agent.
        is_task = message.role == "user" and self.agent.session.verdict == "subagent" and not self.stored.inherited
        return "Task" if is_task else message.role.capitalize()

    @property
    def remarks(self) -> list[str]:
        is_open = self.message.kind == "tool_call" and self.result is None and not self.failed
        raised = {"failed": self.failed, "no result": is_open, "undone": self.stored.undone}
        return [remark for remark, up in raised.items() if up]

    @cached_property
    def blocks(self) -> list[Block]:
        """The message's blocks, and then the output of its result."""
        messages = filter(None, (self.message, self.result))
        return [block for message in messages for block in blocks_of(message, self.agent.about["cwd"])]

    @property
    def changed_lines(self) -> tuple[int, int]:
        """How many lines its diffs add, and how many they remove. A failed edit changed none."""
        blocks = [] if self.failed else self.blocks
        return sum(block.count("+") for block in blocks), sum(block.count("-") for block in blocks)

    @property
    def preview(self) -> str:
        """One line that stands for it while it is folded."""
        action = self.message.action or Action()
        named = action.paths or dict.fromkeys(edit.path for edit in action.edits)
        paths = ", ".join(relative(path, self.agent.about["cwd"]) for path in named)
        summary = action.command or " in ".join(filter(None, (action.subject, paths)))
        own = self.blocks[:-1] if self.result else self.blocks
        text = summary or ", ".join(": ".join(filter(None, (block.label, block.text[: 4 * _PREVIEW]))) for block in own)
        opening = one_line(text[: 4 * _PREVIEW])
        return shortened(opening.replace("**", "") if self.message.kind == "thinking" else opening, _PREVIEW)
