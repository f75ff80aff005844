"""What differs when a source came over the wire."""

from typing import TYPE_CHECKING

from ...model.source import Source
from ...vendors import records
from ...vendors.fields import tables
from ...vendors.records import Parsed

if TYPE_CHECKING:
    from .given import Given

PLACEHOLDER = "kintail_placeholder"


def given_of(source: Source) -> "Given | None":
    if not source.given:
        return None
    from .given import decoded  # It loads the wire's models, which only a server needs.

    return decoded(source.given)


def parse(source: Source, line: bytes | None) -> Parsed:
    """A damaged line travels as a placeholder, which holds the records that were salvaged from it."""
    parsed = records.parse(line)
    if source.owner and len(parsed.records) == 1 and parsed.records[0].get("type") == PLACEHOLDER:
        return Parsed(tables(parsed.records[0].get("salvaged")), True)
    return parsed
