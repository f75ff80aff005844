"""The whole-file form of older releases, as the lines that the appended form would have."""

from collections.abc import Iterator

from ..fields import moment, table, tables, word
from ..records import Record
from ..stores import Item, UnknownSchemaError

_SET_LATER = ("summary", "memoryScratchpad")


def items_in(document: Record) -> Iterator[Item]:
    """No item is a draft: the appended form, too, writes a message at once and again when it changes."""
    if not word(document.get("sessionId")) or type(document.get("messages")) is not list:
        raise UnknownSchemaError("no sessionId or no messages")
    at = moment(document.get("lastUpdated"))
    header = {key: value for key, value in document.items() if key not in ("messages", *_SET_LATER)}
    yield Item("header", "header", header, at, compare_by=header | {"lastUpdated": None})
    for index, message in enumerate(tables(document["messages"])):
        yield Item("messages", word(message.get("id")) or str(index), message, at)
    for field in _SET_LATER:
        if field in document:
            yield Item("fields", field, {"$set": {field: document[field]}}, at)


def as_appended(record: Record) -> Record:
    return table(record.get("row")) if "stage" in record and "table" in record else record
