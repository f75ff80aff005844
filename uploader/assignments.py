"""Tell `DB_PASSWORD=hunter2` from `password = input()`: a value given to a name that suggests a secret."""

import re

_NAME = (
    "(?i:pass(?:word|wd|phrase)|_pass|_pwd|secret|token|credentials?|_auth"
    "|(?:api|access|account|private|secret|signing|encryption|master|auth|license)[_-]?key(?:_base)?)"
)
_QUOTE = r"""\\*["']"""
# The middle part reaches across `name: X` to the `value: Y` that follows it in a list of variables.
_GIVES = (
    rf"""(?:{_QUOTE})?\]?(?:,?(?:\s|\\n)*(?:{_QUOTE})?value(?:{_QUOTE})?|: ?str(?:ing)?)?[ \t]*(?:=|:|:=|=>)[ \t]*"""
)

ASSIGNMENT = (
    rf'{_NAME}{_GIVES}b?\\*"([^"\n]*[^"\n\\])',
    rf"{_NAME}{_GIVES}b?\\*'([^'\"\n]*[^'\"\n\\])",
    rf"""{_NAME}{_GIVES}([^\s"'`\\=>:,;(){{}}\[\]][^\s"'`\\,;()\[\]]*)""",
)

_STAND_IN = re.compile(
    rb"(?i)^(?:\$[{(]|(?-i:\$[A-Z_a-z]+$|\$[A-Z][A-Z0-9_]*\b)|%[(s]|<.*>$|<[a-z_-]+$|\{.*\}$|\[.*\]$|your[-_ ])|\{\{|^[*x.-]+$"
)
_PASSWORD_NAME = re.compile(rb"(?i)_?(?:pass|pwd)")
_ENVIRONMENT = re.compile(rb"[A-Z_]+(?:=|: )$")
_QUOTED = re.compile(rb"""["']$""")
_SPACED = re.compile(rb"\s:?=")
_IDENTIFIER = re.compile(rb"[&*@!]?[A-Za-z_]\w*(?:(?:\??\.|->|::)[A-Za-z_]\w*)*[:}!?]?")
_NO_VALUE = re.compile(
    rb"(?i)true|false|none|null|nil|undefined|required|optional|string|bytes|boolean|number|object|unknown"
    rb"|(?:os\.|process\.|self\.|this\.).*|[a-z_.-]*(?:pass(?:word|wd)?|secret|token|key)"
)
_CASE_CHANGE = re.compile(rb"[a-z][A-Z]|[A-Za-z][0-9]|[0-9][A-Za-z]")


def is_stand_in(value: bytes) -> bool:
    """A variable, a template or a mask, where a secret would stand."""
    return bool(_STAND_IN.search(value))


def is_secret_assignment(before: bytes, value: bytes, after: bytes) -> bool:
    quoted, password = bool(_QUOTED.search(before)), bool(_PASSWORD_NAME.match(before))
    if len(value) < 4 or is_stand_in(value) or (_NO_VALUE.fullmatch(value) and not _looks_random(value)):
        return False
    if quoted:
        # A prompt such as `input("Password: ")` ends in a quote too; what follows it is code.
        if value[:1] in b" ),;:}]+":
            return False
        return password or (b" " not in value and (_is_mixed(value) or len(value) >= 20 or before[:3].isupper()))
    if after in (b"(", b"["):
        return _looks_random(value) and b"." not in value and b"_" not in value
    if _ENVIRONMENT.fullmatch(before):
        return password or not value.isdigit() or len(value) >= 8
    if not _IDENTIFIER.fullmatch(value):
        return password or _is_mixed(value)
    if _looks_random(value):
        return True
    # A plain word after `password:` or `password=`, with no comma or bracket to suggest that it is an argument.
    plain = value.isalnum() and (_is_mixed(value) or (value.islower() and not _SPACED.search(before)))
    return password and plain and len(value) >= 6 and after != b"," and (after != b")" or b":" in before)


def _is_mixed(value: bytes) -> bool:
    return len(value) >= 6 and bool(re.search(rb"[0-9]", value) and re.search(rb"[A-Za-z]", value))


def _looks_random(value: bytes) -> bool:
    """Changes between cases and digits far more often than a name does."""
    return len(value) >= 12 and len(_CASE_CHANGE.findall(value)) * 6 >= len(value)
