"""A conversation's agent and title. omnigent packs other things into a title, with colons that users also type."""

from typing import NamedTuple

from ..fields import text, word
from ..records import Record
from . import mirrors
from .schema import label


class Naming(NamedTuple):
    agent: str | None
    title: str | None
    closed: bool


def naming(row: Record, name: str) -> Naming:
    """Unpack a row's title. Only what repeats the row's own id or agent is taken off."""
    stored, bound = text(row.get("title")), word(row.get("sub_agent_name"))
    title = stored.removesuffix(f":closed:{name}").removesuffix(f":closed:conv_{name}")
    closed = label(row, "closed") == "true" or title != stored
    agent = bound or word(row.get("agent"))
    match mirrors.subagent_program(row):
        case "claude":
            return Naming(bound, label(row, "claude_native.description"), closed)
        case "codex":
            return Naming(label(row, "codex_native.agent_role"), None, closed)
        case _ if bound and title.startswith(f"{bound}:"):
            title = title.removeprefix(f"{bound}:")
        case _ if agent and row.get("parent_conversation_id"):
            title = title.removeprefix(f"ui:{agent}:")
        case _:
            pass
    return Naming(agent, None if title in (f"untitled:{name}", f"untitled:conv_{name}") else word(title), closed)
