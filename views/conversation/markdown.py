"""A conversation as Markdown. Every message is fenced, so that no renderer takes any of it for markup."""

import re
from collections.abc import Iterator

import orjson

from .. import figures
from ..agent import Agent
from ..text import inert, one_line
from .parts import DEEPEST_NESTING, Conversation, Edge, Entry

_MARKUP = re.compile(r"[\\`*\[\]<>&#|~${}]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")
_BACKTICKS = re.compile(r"`{3,}")


def document(conversation: Conversation) -> Iterator[str]:
    """A nested child is a block quote."""
    top, level = conversation.agent, 0
    yield _quoted(f"# {_inline(top.title)}\n\n{_facts(top)}", level)
    for part in conversation.parts():
        if isinstance(part, Entry):
            yield _quoted(_entry(part), level)
        elif part.part in ("enter", "card"):
            level = part.agent.level if part.part == "enter" else level
            yield _quoted(_child(part), level)
        elif part.part == "leave":
            level = part.agent.level - 1
            yield _quoted(f"*End of subagent {_inline(part.agent.about['id'])}*", level + 1, level)
    yield "---\n\nExported by kintail, " + ("redacted.\n" if conversation.sanitizer.redacts else "not redacted.\n")


def _child(edge: Edge) -> str:
    agent = edge.agent
    depth = f" at depth {agent.level}" if agent.level > 1 else ""
    return f"## Subagent{depth}: {_inline(agent.title)}\n\n{_facts(agent)}"


def _facts(agent: Agent) -> str:
    facts = {"Agent": agent.role, "State": ", ".join([agent.state, *agent.flags]), **agent.facts}
    return "\n".join(f"- **{name}:** {_inline(value)}" for name, value in facts.items())


def _entry(entry: Entry) -> str:
    message, tool = entry.message, _inline(entry.message.tool or "a tool")
    labels = {"thinking": "Thinking", "tool_call": f"Call to {tool}", "tool_result": f"Result of {tool}"}
    remarks = (figures.local_time(entry.stored.at, "%H:%M:%S"), "inherited" * entry.stored.inherited)
    heading = " · ".join(filter(None, (f"**{labels.get(message.kind, entry.speaker)}**", *remarks)))
    if entry.arguments:
        return f"{heading}\n\n{_fenced(orjson.dumps(entry.arguments, option=orjson.OPT_INDENT_2).decode(), 'json')}"
    return f"{heading}\n\n{_fenced(message.text, 'text')}"


def _fenced(text: str, language: str) -> str:
    text = inert(text).rstrip("\n")
    fence = "`" * (max(map(len, _BACKTICKS.findall(text)), default=2) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def _inline(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


def _quoted(block: str, level: int, next_level: int | None = None) -> str:
    """The block, and the blank line after it."""
    prefix, after = ("> " * min(n, DEEPEST_NESTING) for n in (level, level if next_level is None else next_level))
    return prefix + block.replace("\n", f"\n{prefix}") + f"\n{after.rstrip()}\n"
