"""Split a thread's document into items. Only listed fields are kept, so no device id or editor's state is archived."""

from collections.abc import Iterator

from ..fields import milliseconds, moment, only, table, tables
from ..records import Record
from ..stores import Item, UnknownSchemaError
from .messages import is_prompt, is_under_way

THREAD = "thread"

_THREAD_FIELDS = ("created", "title", "agentMode", "originThreadID", "relationships")
_MESSAGE_FIELDS = ("role", "messageId", "content", "state", "usage", "meta")


def items_in(name: str, thread: Record) -> Iterator[Item]:
    """The thread's description, and then its messages.

    Each message gains its `position`, the time at which its `turn` began, and its entry in the `ledger`.
    """
    if type(thread.get("messages")) is not list:
        raise UnknownSchemaError("no messages")
    if not (messages := tables(thread["messages"])):
        return
    events = tables(table(thread.get("usageLedger")).get("events"))
    ledger = {str(event.get("toMessageId")): event for event in events if event.get("operationType") == "inference"}
    items: list[Item] = []
    turn, latest = None, milliseconds(thread.get("created"))
    for position, message in enumerate(messages):
        number, row = message.get("messageId", position), only(message, _MESSAGE_FIELDS)
        if message.get("role") == "assistant" and str(number) in ledger:
            row["ledger"] = ledger[str(number)]
        turn = time_of(row) if is_prompt(row) else turn
        latest = time_of(row) or latest
        row |= {"position": position, "turn": turn, "content": _without_progress(message.get("content"))}
        # The turn is part of the key, in case a number is used again after a prompt was edited.
        items.append(Item("message", f"{turn or 0} {number}", row, latest, final=not _is_draft(row)))
    yield Item(THREAD, name, only(thread, _THREAD_FIELDS) | _surroundings(thread), latest)
    yield from items


def time_of(message: Record) -> int | None:
    answered = table(message.get("usage")).get("timestamp") or table(message.get("ledger")).get("timestamp")
    return milliseconds(table(message.get("meta")).get("sentAt")) or moment(answered)


def _surroundings(thread: Record) -> Record:
    initial = table(table(thread.get("env")).get("initial"))
    trees = [
        only(tree, ["uri"]) | only(table(tree.get("repository")), ["ref"]) for tree in tables(initial.get("trees"))
    ]
    return {"trees": trees} | only(initial, ["tags"]) | only(table(initial.get("platform")), ["clientVersion"])


def _is_draft(message: Record) -> bool:
    return table(message.get("state")).get("type") == "streaming" or any(map(is_under_way, tables(message["content"])))


def _without_progress(content: object) -> object:
    """A running tool's output grows with each rewrite, and would be archived each time."""
    if not any(map(is_under_way, blocks := tables(content))):
        return content
    return [block | {"run": only(block["run"], ["status"])} if is_under_way(block) else block for block in blocks]
