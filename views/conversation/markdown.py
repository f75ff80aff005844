"""A conversation as Markdown. Every message is fenced, so that no renderer takes any of it for markup."""

import re
from collections.abc import Iterator

from .. import figures
from ..agent import Agent
from ..text import inert, one_line
from .blocks import Block
from .entry import Entry
from .parts import DEEPEST_NESTING, Conversation, Day

_MARKUP = re.compile(r"[\\`*\[\]<>&#|~${}]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")
_BACKTICKS = re.compile(r"`{3,}")
_SHORT_WORDS = re.compile(r"[^`\n]{1,100}")
_LANGUAGES = {"command": "bash", "diff": "diff"}


def document(conversation: Conversation, *, harness: bool = False) -> Iterator[str]:
    """A nested child is a block quote. Text that the harness injected is left out, unless `harness` is set."""
    top, level, left_out = conversation.agent, 0, 0
    yield _quoted(f"# {_inline(top.title)}\n\n{_about(conversation, top, with_report=not top.session.listed)}", level)
    for part in conversation.parts():
        if isinstance(part, Day):
            yield _quoted(f"*{part.date}*", level)
        elif isinstance(part, Entry):
            if harness or not part.is_harness:
                yield _quoted(_entry(part), level)
            else:
                left_out += 1
        elif part.part in ("enter", "card"):
            agent, level = part.agent, part.agent.level if part.part == "enter" else level
            depth = f" at depth {agent.level}" if agent.level > 1 else ""
            about = _about(conversation, agent, with_report=part.part == "card" or not agent.session.listed)
            yield _quoted(f"## Subagent{depth}: {_inline(agent.title)}\n\n{about}", level)
        elif part.part == "leave":
            level = part.agent.level - 1
            yield _quoted(f"*End of subagent {_inline(part.agent.about['id'])}*", level + 1, level)
    redacted = "redacted" if conversation.sanitizer.redacts else "not redacted"
    without = f" It leaves out {figures.counted(left_out, 'message')} of harness text." if left_out else ""
    yield f"---\n\nExported by kintail, {redacted}.{without}\n"


def _about(conversation: Conversation, agent: Agent, *, with_report: bool) -> str:
    facts = {"Agent": agent.role, "State": ", ".join([agent.state, *agent.flags]), "Reason": agent.reason} | agent.facts
    listed = "\n".join(f"- **{name}:** {_inline(value)}" for name, value in facts.items() if value)
    texts = conversation.report(agent).texts if with_report else {}
    return "\n\n".join([listed, *(f"**{heading}**\n\n{_fenced(text)}" for heading, text in texts.items())])


def _entry(entry: Entry) -> str:
    label = f"Call to {entry.label}" if entry.message.kind == "tool_call" else entry.label
    remarks = (figures.local_time(entry.stored.at, "%H:%M:%S"), *entry.remarks, "inherited" * entry.stored.inherited)
    heading = " · ".join(filter(None, (f"**{_inline(label)}**", *remarks)))
    return "\n\n".join([heading, *map(_block, entry.blocks)])


def _block(block: Block) -> str:
    label = _inline(block.label) or ("Output" if block.form == "output" else "")
    if block.form == "argument" and _SHORT_WORDS.fullmatch(block.text):
        return f"*{label or 'Argument'}:* `{inert(block.text)}`"
    fenced = _fenced(block.text, _LANGUAGES.get(block.form, "text"))
    return f"*{label}:*\n\n{fenced}" if label else fenced


def _fenced(text: str, language: str = "text") -> str:
    text = inert(text).rstrip("\n")
    fence = "`" * (max(map(len, _BACKTICKS.findall(text)), default=2) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def _inline(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


def _quoted(block: str, level: int, next_level: int | None = None) -> str:
    """The block, and the blank line after it."""
    prefix, after = ("> " * min(n, DEEPEST_NESTING) for n in (level, level if next_level is None else next_level))
    return prefix + block.replace("\n", f"\n{prefix}") + f"\n{after.rstrip()}\n"
