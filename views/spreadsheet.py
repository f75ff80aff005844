"""CSV in which no text becomes a formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import cast

from .documents import Document
from .text import one_line

# Where the list separator is a semicolon, a spreadsheet starts a new cell after one, quoted or not.
_FORMULA = re.compile('(?:^|(?<=;))(?=[ "]*[-=+@\uff0d\uff1d\uff0b\uff20])')


def as_csv(columns: Sequence[str], rows: Iterable[Document]) -> str:
    sheet = io.StringIO()
    writer = csv.writer(sheet, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(row[column]) for column in columns] for row in rows)
    return sheet.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, list):
        value = " | ".join(map(str, cast(list[object], value)))
    return _FORMULA.sub("'", one_line(value)) if isinstance(value, str) else value
