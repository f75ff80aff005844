"""Tell `DB_PASSWORD=hunter2` from `password = input()`: a value given to a name that suggests a secret.

Each function is given the match up to the value (it starts with the telling part of the name), the value, and the
byte after it.
"""

import re

from .colours import COLOUR
from .values import is_mixed, is_stand_in, looks_random

_COLOURS = f"(?:{COLOUR})*"

_NAME = (
    "(?i:pass(?:word|wd|phrase)|_pass|_pwd?|;pwd|secret|token|credentials?|_auth"
    "|(?:api|access|account|private|secret|signing|encryption|master|auth|license)[_-]?key(?:_base)?)"
)
# These often name something harmless, so the value has to look generated.
_WEAK_NAME = (
    r"(?:(?i:password|secret|token|api_key)(?:_[A-Za-z0-9]+){1,3}|[A-Z]_KEY|\bPASS|(?i:api key|key-data|secret key))"
)
_QUOTE = r"""\\*["']"""
# The middle part reaches across `name: X` to the `value: Y` that follows it in a list of variables.
_GIVES = (
    rf"(?:{_QUOTE}|\*\*)?\]?{_COLOURS}(?:,?(?:\s|\\n)*(?:{_QUOTE})?value(?:{_QUOTE})?|: ?str(?:ing)?)?"
    rf"[ \t]*(?:=|:|:=|=>)(?:\*\*)?[ \t]*{_COLOURS}"
)
_GENERATED = "[A-Za-z0-9+/_=:.~-]{12,}"

QUOTED = (
    rf'{_NAME}{_GIVES}[b\[]?"((?:\\"[^\s",;)}}\]]|[^"\n])*[^"\n\\])',
    rf'{_NAME}{_GIVES}b?\\+"([^"\n]*[^"\n\\])',
    rf"""{_NAME}{_GIVES}b?\\*'((?:[^'"\n]|"[^\s',:}}\]"])*[^'"\n\\])""",
    rf"""{_NAME}{_GIVES}`([^`"\n]+)`""",
    r"""(?:PASSWORD|IDENTIFIED BY) +'([^'"\n]+)'""",
    rf"""{_NAME}>([^<"\n]+)</""",
)
BARE = rf"""{_NAME}{_GIVES}([^\s\x1b"'`\\=>:,;(){{}}\[\]*][^\s\x1b"'`\\,;()\[\]]*)"""
IN_ENVIRONMENT = rf"""(?:PASSWORD|PASSWD|_PASS|_PWD|SECRET|TOKEN|_KEY){_COLOURS}=([^\s"'\\]*[,;(\[)\]][^\s"'\\]*)"""
WEAK = (
    rf"{_WEAK_NAME}{_GIVES}(?:{_QUOTE})?({_GENERATED})",
    # A name and its value with no sign between them: `ENV X Y`, `configure set x y`, `--x y`, `define('X', 'Y')`.
    rf"{_NAME}(?: +(?:{_QUOTE})?|{_QUOTE}, ?{_QUOTE})({_GENERATED})",
)

_PASSWORD_NAME = re.compile(rb"(?i)pass(?:word|wd|phrase)|(?-i:_PASS|IDENTIFIED)|[_;]pw")
_HARMLESS_NAME = re.compile(rb"(?i)[a-z_]*_(?:id|ids|url|uri|name|file|path|dir|hash|type|arn|ref|endpoint)\b")
_ENVIRONMENT = re.compile(rb"[A-Z_]+(?:\x1b\[[0-9;]*[mK])*=$")
_IDENTIFIER = re.compile(rb"[&*@!]?[A-Za-z_]\w*(?:(?:\??\.|->|::|\|)[A-Za-z_]\w*)*[:}!?*]?")
_GENERIC_TYPE = re.compile(rb"[A-Z][a-z]\w*<[\w<>&]+")
_CALL = re.compile(rb"[A-Za-z0-9]*+[._][\w.]++(?<=\w)[(\[].*|[a-z]+[(\[].*[)\]],?|[A-Za-z_.]+[,;)\]]+")
_PATH = re.compile(rb"[~.]{0,2}(?:/[a-z0-9_.-]+)+|[\w./-]+\.(?:json|pem|key|txt|ya?ml|env)")
_NO_VALUE = re.compile(
    rb"(?i)true|false|none|null|nil|undefined|optional|string|bytes|boolean|number|object|unknown|required.*"
    rb"|(?:os|process|self|this)\..*|[a-z_.-]*(?:pass(?:word|wd|phrase)?|secret|token|key|auth)"
)


def is_quoted_secret(before: bytes, value: bytes, after: bytes) -> bool:
    if not _is_a_value(value):
        return False
    if value[:1] in b" ),;:}]+":
        # A prompt such as `input("Password: ")` ends in a quote too; what follows it is code.
        return b" " not in value and b"(" not in value and looks_random(value)
    if _PASSWORD_NAME.match(before):
        return True
    if before.lower().startswith(b"_pass"):
        return is_mixed(value)
    return b" " not in value and (is_mixed(value) or len(value) >= 20 or (before[:3].isupper() and len(value) >= 8))


def is_bare_secret(before: bytes, value: bytes, after: bytes) -> bool:
    if not _is_a_value(value) or after in (b"(", b"[") or _GENERIC_TYPE.fullmatch(value):
        return False
    password = bool(_PASSWORD_NAME.match(before))
    if not _IDENTIFIER.fullmatch(value):
        return password or is_mixed(value) or (len(value) >= 8 and bool(_ENVIRONMENT.fullmatch(before)))
    if _ENVIRONMENT.fullmatch(before) or looks_random(value):
        return True
    if not password or not value.isalnum() or len(value) < 6 or b"pass" in value.lower() or after == b",":
        return False
    # One plain word. In code an `=` has spaces around it or is in a call, and a type is capitalised.
    if before.rstrip().endswith(b":"):
        return is_mixed(value) or not value[:1].isupper() or not re.fullmatch(rb"(?:[A-Z][a-z]{2,})+", value)
    return is_mixed(value) or (before.endswith(b"=") and after != b")")


def is_environment_secret(before: bytes, value: bytes, after: bytes) -> bool:
    """In a `.env` file a value runs to the end of the line, through punctuation that would end it in code."""
    strong = not before.startswith(b"_KEY") or looks_random(value)
    return strong and len(value) >= 8 and _is_a_value(value) and not _CALL.fullmatch(value)


def is_generated_secret(before: bytes, value: bytes, after: bytes) -> bool:
    plain = after != b"(" and b"://" not in value and not _HARMLESS_NAME.match(before)
    return plain and _is_a_value(value) and looks_random(max(re.split(rb"[._:]", value), key=len))


def _is_a_value(value: bytes) -> bool:
    if len(value) < 4 or is_stand_in(value) or _PATH.fullmatch(value):
        return False
    return not _NO_VALUE.fullmatch(value) or (value.isalnum() and looks_random(value))
