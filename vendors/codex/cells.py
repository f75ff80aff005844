"""The shell commands in an `exec` cell, which is JavaScript."""

import re

_STRINGS = "|".join(rf"{quote}(?:[^{quote}\\]|\\.)*+{quote}" for quote in "\"'`")
# Any other string is matched too, so that a command which it merely quotes is passed over.
_COMMAND = re.compile(rf"""(?<![\w$])["']?(?:cmd|command)["']?\s*:\s*({_STRINGS})|{_STRINGS}""", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(.))", re.DOTALL)
_LETTERS = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}


def commands_in(cell: str) -> list[str]:
    return [_unescaped(literal[1:-1]) for literal in _COMMAND.findall(cell) if literal]


def _unescaped(literal: str) -> str:
    units = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else _LETTERS.get(found[2], found[2]), literal)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
