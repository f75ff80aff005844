"""Write made-up files of programs whose tests need no writer of their own."""

import json
import time

from transcripts import line_of


def now():
    """In milliseconds."""
    return time.time_ns() // 1_000_000


def write_json(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, indent=1))


def append_lines(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.writelines(map(line_of, records))


def picked(mapping, *keys):
    return tuple(mapping[key] for key in keys)
