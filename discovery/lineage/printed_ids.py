"""Tie an agent to the command that started it, by the time and by the id that it prints in the output."""

import re
from functools import cache
from hashlib import blake2b
from typing import TYPE_CHECKING

from ...model.facts import Launch

if TYPE_CHECKING:
    from ...model.patterns import PatternSet

ANY_VENDOR = "*"
OF_ITS_PROGRAM = "the parent's shell call ran its program and got its id, and it began during that call"
OF_A_SCRIPT = "the output of the parent's shell call announced its id, and it began during that call"
OF_A_FINISHED_SCRIPT = "the parent's shell call ran a script that announced its id, and it began during that call"
"""The script ended well, and nothing says that it leaves an agent running. So its agent must have ended with it."""

_SCANNED = 128 << 10  # Characters at each end of an output.
_MOST_IDS = 64
_QUOTE, _COLOUR = r"""\\{0,7}["']?""", r"(?:(?:\x1b|\\u001b)\[[\d;]{0,12}m)?"
_ID = r"([a-z0-9][\w-]{7,99})(?![\w/-])"
_SIGN = rf"{_QUOTE}{_COLOUR} ?[:=]"
_VALUE = rf"{_COLOUR} {{0,20}}{_QUOTE}{_ID}"
# An id counts only under a label, whatever its shape.
_ANNOUNCEMENTS = [
    (rf"""session(?:[ _-]?id|\\?",[^{{}}\n]{{0,40}}?"id)?{_SIGN}""", _VALUE),
    *((rf"{word}[ _-]?id{_SIGN}", _VALUE) for word in ("thread", "conversation", "chat")),
    ("resume[= ]", _ID),
]
_SELECTS_ID = re.compile(r"\.(?:session|thread|conversation)_?id\b|--session-id\b", re.IGNORECASE)
_CHOSEN_ID = re.compile(rf"""--session-id[= ]["']?{_ID}""")
_UUID = re.compile(r"(?<![\w/.-])([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?![\w/.-])")


def ids_in(output: str, command: str) -> list[str]:
    """The ids that a command's output announces, in order.

    A bare UUID counts too if the command picks the id out of JSON, and so does an id that the command chooses.
    """
    text = output if len(output) <= 2 * _SCANNED else f"{output[:_SCANNED]}\n{output[-_SCANNED:]}"
    encoded = text.encode("ascii", "replace")  # Ids are ASCII, and other text is slow to lower.
    patterns = [re.compile("".join(_ANNOUNCEMENTS[index])) for index in _labels().matching(encoded)]
    ids: list[str] = []
    if "id" in (command := command.lower()) and _SELECTS_ID.search(command):
        patterns, ids = [*patterns, _UUID], _CHOSEN_ID.findall(command)
    if not patterns:
        return ids
    text = encoded.lower().decode()
    ids += (name for _, name in sorted((f.start(), f[1]) for pattern in patterns for f in pattern.finditer(text)))
    return [name for name in dict.fromkeys(ids) if any(map(str.isdigit, name))][:_MOST_IDS]


def launch_of(name: str, vendor: str, call: str, at: int, until: int, *, is_finished: bool) -> Launch:
    basis = OF_ITS_PROGRAM if vendor != ANY_VENDOR else OF_A_FINISHED_SCRIPT if is_finished else OF_A_SCRIPT
    return Launch(_token(vendor, name), basis, call, at, until, max_children=None)


def tokens_of_session(vendor: str, name: str) -> list[str]:
    return [_token(vendor, name), _token(ANY_VENDOR, name)]


@cache
def _labels() -> "PatternSet":
    """Few outputs have any, and this finds that out in one scan."""
    from ...model.patterns import PatternSet  # Slow to load, and most commands parse no line.

    return PatternSet(f"(?i){label}" for label, _ in _ANNOUNCEMENTS)


def _token(vendor: str, name: str) -> str:
    return f"{vendor} id {blake2b(name.lower().encode(errors='replace'), digest_size=12).hexdigest()}"
