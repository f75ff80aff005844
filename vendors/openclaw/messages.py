"""The messages in one entry of OpenClaw's."""

import re

from ...model.message import Message
from ..fields import embedded, table, text
from ..pi import messages as pi
from ..records import Record
from ..tools import Tools

EVENT = "event"
TOOLS = Tools(
    read=["read"],
    edit=["write", "edit", "apply_patch"],
    run=["exec", "bash"],
    search=["grep", "find", "ls"],
    fetch=["web_fetch", "web_search"],
    spawn=["sessions_spawn"],
)

CHILDS_PREAMBLE = re.compile(r"(?:\[[^\]\n]*\] )?\[Subagent Context\] You are running as a subagent")
_TASK = re.compile(r"\[Subagent Task\](?:\n\n|: )(.*?)(?:\n\nBegin\. Execute the assigned task[^\n]*)?\s*\Z", re.DOTALL)


def entry_in(record: Record) -> Record:
    """The entry in a line of a file, of the database's source, or of cold storage. Empty if the line holds none."""
    if "table" in record:
        return record["row"] if record["table"] == EVENT else {}
    if "kind" in record and "type" not in record:
        return table(embedded(table(record.get("row")).get("event_json"))) if record["kind"] == "event" else {}
    return record


def messages_in(entry: Record) -> list[Message]:
    stored = table(entry.get("message"))
    return [piece for message in pi.messages_in(entry, TOOLS) for piece in _refined(message, stored)]


def _refined(message: Message, stored: Record) -> list[Message]:
    if message.kind == "tool_result":
        details = table(stored.get("details"))
        failed = bool(details.get("exitCode")) or text(details.get("status")) in ("error", "failed", "forbidden")
        return [message._replace(failed=message.failed or failed)]
    if message.role != "user":
        return [message]
    if CHILDS_PREAMBLE.match(message.text):
        if not (task := _TASK.search(message.text)):
            return [message]
        preamble = message._replace(key=f"{message.key} preamble", role="system", text=message.text[: task.start()])
        return [preamble, message._replace(text=task[1])]
    generated = table(stored.get("provenance")).get("kind") == "internal_system"
    return [message._replace(role="system") if generated else message]
