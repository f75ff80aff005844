"""The files of Goose's early releases: a line about the session and one for each message, all rewritten together."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from .. import records
from ..fields import only, seconds, table
from ..records import Record
from ..session_tables import MESSAGE, SESSION, USAGE
from ..stores import Item
from .parser import BEFORE_LEDGER, TOTALS

PATH = re.compile(r"sessions/\d{8}_\d{6}\.jsonl")


def parse(content: bytes) -> Record:
    lines = [records.parse(line) for line in content.split(b"\n") if line.strip()]
    if not lines or lines[-1].damaged:
        raise ValueError("half written")
    return {"lines": [record for line in lines for record in line.records]}


def items(path: str, document: Record) -> tuple[str, list[Item]]:
    name, lines = PurePosixPath(path).stem, document["lines"]
    about = table(next((line for line in lines if "role" not in line), None))
    messages = [line for line in lines if "role" in line]
    if not messages:
        return name, []
    scope = str(messages[0].get("created"))
    row = only(about, ("description", "working_dir")) | {"id": name, "scope": scope, "early": True}
    found = [Item(SESSION, name, row)]
    for index, message in enumerate(messages):
        created, metadata = message.get("created"), table(message.get("metadata"))
        row = {"role": message["role"], "created_timestamp": created, "content": message.get("content")}
        found.append(Item(MESSAGE, f"line {index} {created}", row | {"metadata": metadata}, seconds(created)))
    return f"{name}\n{scope}", [*found, *totals(about, found[-1].at)]


def totals(session: Record, at: int | None) -> Iterator[Item]:
    """The usage of a session that has no ledger, in the form of a ledger's row."""
    if row := {name.removeprefix("accumulated_"): session[name] for name in TOTALS if session.get(name)}:
        yield Item(USAGE, BEFORE_LEDGER, row, at)
