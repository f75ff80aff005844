"""The conversation in one stored message. Keys use nothing that a migration changes, such as a part's id."""

from collections import Counter
from collections.abc import Iterator

from ...model.message import Kind, Message
from ..fields import fingerprint, milliseconds, table, tables, text, word
from ..records import Record
from ..tools import Tools, result
from .entries import Entry, is_open

SPAWNING_TOOLS = ("task", "subagent")
TOOLS = Tools(
    read=["read"],
    edit=["write", "edit", "multiedit", "apply_patch", "patch"],
    run=["bash", "shell"],
    search=["grep", "glob", "list"],
    fetch=["webfetch", "websearch", "codesearch"],
    spawn=SPAWNING_TOOLS,
)

_KINDS: dict[str, Kind] = {"text": "text", "reasoning": "thinking", "tool": "tool_call"}
_TIME_IN_AN_ID = 16  # Characters. Injected text that a migration splits off its prompt keeps these.


def messages_in(entry: Entry) -> list[Message]:
    name, info = entry.info["id"], entry.info
    if info.get("role") != "assistant":
        said = _prompt(entry)
    elif info.get("summary") is True:  # A migration gives it the id of the message that asked for it.
        said = [Message(f"{info.get('parentID') or name} summary", "system", "text", _joined(entry.parts))]
    else:
        said = _reply(entry)
    said.append(Message(f"{name} error", "system", "text", error_in(entry), at=entry.completed))
    return [message for message in said if message.text or message.role in ("assistant", "tool")]


def prompt_key(message: str) -> str:
    """The key of the user's words in the stored message with this id."""
    return f"{message} prompt"


def error_in(entry: Entry) -> str:
    error = table(entry.info.get("error"))
    return text(table(error.get("data")).get("message")) or text(error.get("name"))


def began(entry: Entry, part: Record) -> int | None:
    """When a part began. 1.x moves a call's start as it reports progress, and a copy's row is younger than that."""
    times = milliseconds(_times(part).get("start")), entry.inserted.get(str(part["id"]))
    return min(filter(None, times), default=entry.created)


def ended(part: Record) -> int | None:
    return milliseconds(_times(part).get("end"))


def _prompt(entry: Entry) -> list[Message]:
    name = entry.info["id"]
    injected = [part for part in entry.parts if _is_injected(part)]
    own = [part for part in entry.parts if not _is_injected(part)]
    typed = _joined(own) or "\n\n".join(text(part.get("prompt")) for part in own if part.get("type") == "subtask")
    files = "\n".join(_attachment(part) for part in own if part.get("type") == "file")
    notice = _joined(injected)
    first_line = fingerprint(notice.partition("\n")[0])  # The rest may still be on its way.
    return [
        Message(prompt_key(name), "user", "text", typed or files),
        Message(f"{name} files", "system", "text", files if typed else ""),
        Message(f"{name[:_TIME_IN_AN_ID]} {entry.created} {first_line}", "system", "text", notice),
    ]


def _is_injected(part: Record) -> bool:
    """Reminders, such as the editor's open file, are not always flagged."""
    words = text(part.get("text")).strip()
    is_reminder = words.startswith("<system-reminder>") and words.endswith("</system-reminder>")
    return bool(part.get("synthetic") or part.get("ignored")) or is_reminder


def _reply(entry: Entry) -> list[Message]:
    """A reply's messages in the order in which they appeared, which is the same whether or not it was watched."""
    timed: list[tuple[int, Message]] = []
    reached = 0
    for key, kind, part in _shown(entry):
        at = began(entry, part)
        reached = max(reached, at or 0)
        if kind != "tool_call":
            timed.append((reached, Message(key, "assistant", kind, text(part.get("text")), at=at)))
            continue
        state, call = table(part.get("state")), word(part.get("callID"))
        arguments = text(state.get("raw")) if state.get("status") == "pending" else state.get("input", {})
        timed.append((reached, TOOLS.call(key, word(part.get("tool")), call, arguments, at)))
        if not is_open(part):
            outcome = result(f"{key} result", call, _output(state), failed=_failed(part), at=ended(part) or at)
            timed.append((max(reached, outcome.at or 0), outcome))
    return [message for _, message in sorted(timed, key=lambda pair: pair[0])]


def _shown(entry: Entry) -> Iterator[tuple[str, Kind, Record]]:
    parts = [part for part in entry.parts if text(part.get("type")) in _KINDS]
    streaming = not entry.completed and "streamed" not in entry.info["time"]
    seen = Counter[Kind]()
    for place, part in enumerate(parts, 1):
        kind = _KINDS[part["type"]]
        seen[kind] += 1
        # A text is filled in when it ends, which can be after the next call has begun. Until then it holds its place.
        awaited = streaming and place < len(parts) and not ended(part)
        if kind == "tool_call" or text(part.get("text")) or awaited:
            yield f"{entry.info['id']} {kind} {seen[kind]}", kind, part


def _failed(call: Record) -> bool:
    """A command is `completed` whatever its exit, which is null if it was killed. A bad call runs as `invalid`."""
    state = table(call.get("state"))
    exit_code = table(state.get("metadata")).get("exit", 0)
    return state.get("status") == "error" or exit_code != 0 or call.get("tool") == "invalid"


def _output(state: Record) -> str:
    if state.get("status") == "error":
        pieces = [text(table(state.get("metadata")).get("output")), text(state.get("error"))]
    else:
        pieces = [text(state.get("output")), *map(_attachment, tables(state.get("attachments")))]
    return "\n".join(filter(None, pieces))


def _attachment(file: Record) -> str:
    return f"[{word(file.get('filename')) or word(file.get('mime')) or 'file'}]"


def _joined(parts: list[Record]) -> str:
    return "\n\n".join(filter(None, (text(part.get("text")) for part in parts if part.get("type") == "text")))


def _times(part: Record) -> Record:
    return table(part.get("time") or table(part.get("state")).get("time"))
