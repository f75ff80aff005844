"""Find the names that suggest a secret, such as `DB_PASSWORD` and `apiKey`, and say how strongly each does."""

import re
import string
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from ..model.patterns import Pattern
from .rule import Passage, line_before


class Kind(Enum):
    """What a name says of its value, and so how much the value has to look like a secret."""

    PASSWORD = auto()
    """People choose these, so any literal counts."""
    KEY = auto()
    """A token or key, or a word with other meanings, such as `pass`. Its value must be more than a word."""
    VAGUE = auto()
    """Often something harmless, as `SORT_KEY` is. Its value must look generated."""


class Name(NamedTuple):
    start: int
    end: int
    spelling: bytes
    kind: Kind
    before: bytes
    """What stands before it on its line."""


_KEY_USES = (
    "api|access|account|private|priv|secret|signing|sign|encryption|encrypt|crypto|master|auth|licen[sc]e|app|"
    "application|client|consumer|subscription|service|shared|admin|deploy|hmac|jwt|aes|ssh|tls|role|storage|write|"
    "webhook|integration|routing|unseal|recovery|functions"
)
_SHORT = "pass|pwd?|psk|auth|creds|credentials?|salt|pepper"
KEY_NAME = rf"(?i:(?:{_KEY_USES})[ _.-]?key)|KEY"
_NO_NUMBER = r"""[0-9.]*[^\s"{\[,0-9.][^\s",]{5}"""
_SIGN = r"""(?:\\*["'])?\]? *[:=] *"""

# The second byte of each match lies in the name.
HINT = "|".join(
    (
        "(?i:pass(?:word|wd|phrase|code)|secret|mnemonic|authtok)",
        rf"(?:[\w./-](?i:token|{_SHORT})|{KEY_NAME}|_PAT)[0-9]*(?:[^\w.-]|$)",
        rf"""(?i:token|{_SHORT})[0-9]*(?: *(?:[=:?|│"'`<>,*\]\t]|\\+["'t])|  | \S*[0-9])""",
        rf"""(?:(?i:token|pass|pwd)|{KEY_NAME})(?:[_.-]|[A-Z][a-z])[\w.-]*{_SIGN}(?:\\*["'])?{_NO_NUMBER}""",
        rf"(?:(?i:token)|{KEY_NAME})[sS]{_SIGN}(?:[\[\r\n\\\"']|[\w-]{{12}})",
    )
)
_HINT = Pattern(HINT)

_LETTERS = f"{string.ascii_letters}{string.digits}_.-".encode()
_REST = re.compile(rb"[\w.-]*(?: (?i:key)\b)?")
_FIRST_WORD = re.compile(rf"(?i)\b(?:{_KEY_USES}) $".encode())
_LONGEST = 80
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")

_QUALIFIERS = re.compile(
    "(?:_(?:prod|production|live|dev|development|stage|staging|test|qa|local|old|new|default|value|val|plain|plaintext"
    "|text|raw|b|base|hex|data|string|str|confirm|confirmation|admin|root|primary|secondary|backup|v|wo))+$"
)
_NO_SECRET = re.compile(
    "(?:_(?:ids?|ur[li]|names?|file|filename|path|dir|type|arn|ref|endpoint|version|count|length|policy|field|header"
    "|label|prefix|sha|digest|checksum|fingerprint|at|stdin|env|py|[jt]sx?|go|rs|rb|java|json|ya?ml|md|txt)"
    "|(?:by|com|sur|over|under|low|high|band|tres|ask)_?pass|oldpwd|(?:public|pub|publishable|site)_?key"
    "|(?:page|next|continuation|cancel|cancellation|sync)_token)$"
)
_ACCOUNTS = (
    "db|database|sql|mysql|pg|postgres|mongo|redis|smtp|mail|imap|ftp|ssh|ldap|proxy|admin|root|user|login|auth|bind"
    "|require|store|key|cert|become|sudo|wifi|vpn|mq|sasl|http|master"
)
_PASSWORD = re.compile(
    "(?:pass_?(?:word|wd|phrase|code)s?|secret(?:_?key)?|mnemonic|psk|masterauth|authtok"
    f"|(?:{_ACCOUNTS})_?(?:pass|pwd?)|_pwd)$"
)
_TOKEN = re.compile(f"(?:token|credentials?|creds|pass|pwd|(?:^|_)(?:pw|auth)|(?:{_KEY_USES})_?keys?)$")
_VAGUE = re.compile(
    f"pass(?:word|wd|phrase)|secret|(?:^|_)(?:token|pass|pwd)_|(?:{_KEY_USES})_?key|(?:tokens|salt|pepper|auth|_pat)$"
)


def names_in(passage: Passage) -> Iterator[Name]:
    """The names in the passage that suggest a secret, in order."""
    text, end = passage.text, 0
    while match := passage.search(_HINT, end):
        inside = match.start() + 1
        rest = _REST.match(text, inside)
        assert rest
        end = rest.end()
        line = line_before(text, inside)
        before = line.rstrip(_LETTERS)
        start = inside - len(line) + len(before)
        spelling = text[max(start, end - _LONGEST) : end].rstrip(b".-")
        first_word = _FIRST_WORD.search(before[-16:]) if spelling.lower() == b"key" else None
        if kind := kind_of(first_word[0] + spelling if first_word else spelling):
            if spelling == b"pass" and before[-2:-1].isalnum() and before.endswith(b" "):  # As in "second pass: ...".
                kind = Kind.KEY
            yield Name(start, max(start, end - _LONGEST) + len(spelling), spelling, kind, before)


@lru_cache(4096)
def kind_of(name: bytes) -> Kind | None:
    """The kind of secret that a name suggests, in any spelling, or None."""
    whole = "_".join(_WORD.findall(name.decode(errors="replace"))).lower()
    words = _QUALIFIERS.sub("", whole)
    if _NO_SECRET.search(words) and not words.endswith("secret_id"):
        return None
    if name in (b"pass", b"pwd", b"Pwd"):
        return Kind.PASSWORD
    if _PASSWORD.search(words) or (name.isupper() and words.endswith(("pass", "_pw")) and words != "pass"):
        return Kind.PASSWORD
    if _TOKEN.search(words):
        return Kind.KEY
    return Kind.VAGUE if _VAGUE.search(whole) or (name.isupper() and "key" in whole) else None
