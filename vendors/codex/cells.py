"""The shell commands and patches in an `exec` cell, which is JavaScript."""

import re
import shlex

from ..patches import PATCH_START

_STRING = "|".join(rf"{quote}(?:[^{quote}\\]|\\.)*+{quote}" for quote in "\"'`")
# An apostrophe in a comment opens no string. A quote that is never closed takes the rest, in one scan.
_NOT_CODE = rf"//[^\n]*|/\*.*?(?:\*/|\Z)|{_STRING}|[\"'`].*"
_VALUE = rf"(?:String\.raw\s*)?(?:{_STRING})|\[(?:\s*(?:{_STRING})\s*,?)++\s*]"
# All that is not code is matched too, so that a command which it merely quotes is passed over.
# These two are slow to compile, so that is left to their first use.
_BINDING = (
    rf"""(?<![\w$])(?:["']?(?:cmd|command)["']?\s*:\s*(?:(?P<given>{_VALUE})|(?P<named>[\w$]++)(?=\s*[,}}]))"""
    rf"|(?P<short>cmd|command)(?=\s*[,}}])|(?:const|let|var)\s+(?P<constant>[\w$]++)\s*=\s*(?P<value>{_VALUE}))"
    rf"|{_NOT_CODE}"
)
_PIECE = rf"(?P<string>(?:String\.raw\s*)?(?:{_STRING}))|{_NOT_CODE}"
_TOOL = re.compile(r"\btools\b(?:\.(\w+))?")
_WORKDIR = re.compile(r"""workdir["']?\s*:\s*["'`]([^"'`\n]{1,4096})""")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(.))", re.DOTALL)
_LETTERS = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}


def commands_in(cell: str) -> list[str]:
    """The commands that the cell spells out. Those that it computes are not found."""
    constants: dict[str, str] = {}
    commands: list[str] = []
    for found in re.finditer(_BINDING, cell, re.DOTALL):
        if found["constant"]:
            constants[found["constant"]] = found["value"]
        elif value := found["given"] or constants.pop(found["named"] or found["short"], None):
            commands.append(_script(value))
    return commands


def patches_in(cell: str) -> list[str]:
    """The cell's strings that hold a patch."""
    strings = (found["string"] or "" for found in re.finditer(_PIECE, cell, re.DOTALL)) if PATCH_START in cell else ()
    return [_script(string) for string in strings if PATCH_START in string]


def steps_in(cell: str) -> int:
    """How many commands and patches the cell spells out. It is 0 if the cell uses any other tool."""
    tools = _TOOL.findall(code_of(cell))
    return len(tools) if set(tools) <= {"exec_command", "apply_patch"} else 0


def workdirs_in(cell: str) -> list[str]:
    """The folders that its commands name. It serves for a direct call's JSON arguments too."""
    return _WORKDIR.findall(cell)


def code_of(cell: str) -> str:
    """The cell without its strings and comments."""
    return re.sub(_NOT_CODE, "", cell, flags=re.DOTALL)


def _script(value: str) -> str:
    literals = [literal[1:-1] for literal in re.findall(_STRING, value, re.DOTALL)]
    if value.startswith("["):
        return shlex.join(map(_unescaped, literals))
    return literals[0] if value.startswith("String") else _unescaped(literals[0])


def _unescaped(literal: str) -> str:
    units = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else _LETTERS.get(found[2], found[2]), literal)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
