"""A message in the form that is uploaded, `{"info": …, "parts": […]}`, as the 1.x row that would have given it."""

from ..fields import table, tables
from ..records import Record
from .schema import MESSAGE


def as_item(record: Record) -> Record:
    if "table" in record:
        return record
    info = record["info"]
    parts = [{"id": part.get("id"), "time_created": None, "data": part} for part in tables(record.get("parts"))]
    created = table(info.get("time")).get("created")
    row = {"id": info["id"], "session_id": info.get("sessionID"), "time_created": created, "data": info, "parts": parts}
    return {"table": MESSAGE, "key": info["id"], "stage": "final", "row": row}
