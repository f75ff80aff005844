"""Give every store's records the shape of a transcript's lines. That is what is parsed, and what is uploaded.

Such a line has more than a transcript's own: an `id`, a `position` in the chat, calls' ids and results. One of the type
`chat` comes first, and describes the session.
"""

from ..records import Record
from . import bubbles, cli, ide, plain_text


def as_line(record: Record) -> Record:
    if "table" not in record:
        return record
    key, row, stage = record["key"], record["row"], record["stage"]
    match record["table"]:
        case ide.COMPOSER:
            return bubbles.chat_line(row)
        case ide.BUBBLE:
            return bubbles.message_line(key, row, is_open=stage in ("draft", "abandoned"))
        case ide.TURN:
            return bubbles.turn_line(row, is_draft=stage == "draft")
        case cli.META:
            return cli.chat_line(row)
        case cli.BLOB:
            return cli.message_line(key, row)
        case _:
            return plain_text.as_line(key, row)
