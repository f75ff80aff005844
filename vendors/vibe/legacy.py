"""Put together a session of Vibe 2 from its `meta.json` and its messages."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from .. import records
from ..capabilities import ReadBeside
from ..fields import count, dollars, moment, table, tables, word
from ..records import LONGEST_LINE, Record
from ..stores import Item

MESSAGES = "messages.jsonl"
PARENT = "../../meta.json"

_TOTALS = {
    "inputTokens": "session_prompt_tokens",
    "cachedInputTokens": "session_cached_tokens",
    "outputTokens": "session_completion_tokens",
    "cost": "session_cost",
}


def gather(meta: Record, read: ReadBeside, *, is_child: bool) -> Record:
    """`meta` also holds the program's whole configuration, with any headers for its servers. That is left out."""
    lines: list[bytes] = []
    parent: Record = {}
    with suppress(FileNotFoundError):
        lines = read(MESSAGES, LONGEST_LINE).split(b"\n")
    with suppress(FileNotFoundError):
        parent = records.whole(read(PARENT, LONGEST_LINE)) if is_child else {}
    name, stats = meta.get("session_id"), table(meta.get("stats"))
    calls = (link.get("tool_call_id") for link in tables(parent.get("child_sessions")) if link["session_id"] == name)
    session = {
        "layout": 2,
        "id": name,
        "is_child": is_child,
        "parent": parent.get("session_id"),
        "call": next(calls, None),
        "origin": None if is_child else meta.get("parent_session_id"),
        "started_at": moment(meta.get("start_time")),
        "cwd": table(meta.get("environment")).get("working_directory"),
        "title": None if is_child else meta.get("title"),
        "agent": table(meta.get("agent_profile")).get("name") if is_child else None,
        "branch": meta.get("git_branch"),
        "model": _model(table(meta.get("config"))),
    }
    messages = [message for line in lines for message in records.parse(line).records]
    carried = _carried_over(session["origin"], stats, messages, read)
    tokens = {field: _figure(stats, key) - _figure(carried, key) for field, key in _TOTALS.items()}
    progress = {"updated_at": moment(meta.get("end_time")), "tokens": tokens}
    return {"session": session, "messages": messages, "progress": progress}


def message_items(name: str, messages: Iterable[Record], at: int | None) -> Iterator[Item]:
    """Only the ids show that a message is a copy. One that has none is counted on from the last that has."""
    known, since = name, 0
    for message in messages:
        known, since = (own, 0) if (own := word(message.get("message_id"))) else (known, since + 1)
        yield Item("messages", f"{known} {since}", message, at)


def _carried_over(origin: object, stats: Record, messages: list[Record], read: ReadBeside) -> Record:
    """The origin's totals, if this session's run on from them, as they do after a compaction or a rewind.

    A fork starts from zero. It can be told by its count of steps, which its own messages then account for.
    """
    steps = sum(message.get("role") != "tool" and not message.get("injected") for message in messages)
    if (name := word(origin)) and name[:8].isalnum() and count(stats.get("steps")) > steps:
        with suppress(FileNotFoundError):
            before = table(records.whole(read(f"../*_{name[:8]}/meta.json", LONGEST_LINE)).get("stats"))
            if all(_figure(before, key) <= _figure(stats, key) for key in _TOTALS.values() if key != "session_cost"):
                return before
    return {}


def _figure(stats: Record, key: str) -> float:
    return (dollars if key == "session_cost" else count)(stats.get(key)) or 0


def _model(config: Record) -> object:
    alias, models = config.get("active_model"), config.get("models")
    listed = tables(models) or tables(list(table(models).values()))
    return next((model.get("name") for model in listed if model.get("alias") == alias), alias)
