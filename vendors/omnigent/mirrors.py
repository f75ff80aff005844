"""A conversation that repeats a session which another program keeps itself."""

from ...model.session import Ref
from ..fields import text, word
from ..records import Record
from .schema import label

# By wrapper, and by the name of the built-in agent, which is known before any label is.
_PROGRAMS = {
    "claude-code-native-ui": "claude",
    "claude-native-ui": "claude",
    "codex-native-ui": "codex",
    "opencode-native-ui": "opencode",
    "pi-native-ui": "pi",
}
_SUBAGENT = "-subagent"


def program(row: Record) -> str | None:
    """The vendor whose transcript it repeats, if kintail can read that."""
    if (imported := label(row, "import.source")) in _PROGRAMS.values():
        return imported
    return _PROGRAMS.get((label(row, "wrapper") or text(row.get("agent"))).removesuffix(_SUBAGENT))


def subagent_program(row: Record) -> str | None:
    """The vendor, if that spawned it and not omnigent. A fork of such a row keeps its labels, but has no parent."""
    inside = text(label(row, "wrapper")).endswith(_SUBAGENT) and row.get("parent_conversation_id")
    return program(row) if inside else None


def original(row: Record) -> Ref | None:
    """The session that the conversation repeats. None until both its vendor and its id are known."""
    vendor, scope = program(row), ""
    match subagent_program(row):
        case "claude":
            scope = text(row.get("host_session_id"))
            name = label(row, "claude_native.subagent_id") if scope else None
        case "codex":
            name = label(row, "codex_native.subagent_thread_id")
        case _:
            name = word(row.get("external_session_id")) or label(row, "import.external_session_id")
    return Ref(name, scope, vendor) if name and vendor else None
