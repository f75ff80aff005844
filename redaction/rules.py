"""What a secret looks like. The patterns are RE2, and run over decoded text with its JSON keys and quotes in place.

Transcripts are prose and tool output, so no pattern asks for a tidy ending, and a text may itself hold JSON, in which
a newline is a backslash and an "n".
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from . import assignments
from .values import is_stand_in, looks_random


class Rule(NamedTuple):
    pattern: str
    """Its last group is the secret."""
    confirm: Callable[[bytes, bytes, bytes], bool] | None = None
    """Given the match up to the secret, the secret, and the byte after it."""
    whole_value: bool = False
    """If the secret opens a JSON string, all of that string is secret."""
    hint: str | None = None
    """A part that every match has, to look for first. One that counts letters before any mark is slow to search for."""


# Before a prefix that could also be the tail of a word: a non-letter, an escape, a URL escape or a colour code.
_EDGE = r"(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-F]{2}|\[[0-9;]*[mK])"
_ALNUM = "[A-Za-z0-9]"
_URLSAFE = "[A-Za-z0-9_-]"
_BASE64 = "[A-Za-z0-9+/=]"
_HEX = "[0-9a-f]"
_QUOTE = r"""\\*["']?"""

_DISTINCT_TOKENS = (
    # Clouds and infrastructure.
    rf"GOCSPX-{_URLSAFE}{{20,}}",
    rf"ya29\.{_URLSAFE}{{20}}[A-Za-z0-9_.-]*",
    rf"do[opr]_v1_{_HEX}{{32,}}",
    rf"hv[sb]\.{_URLSAFE}{{24,}}",
    rf"tskey-[a-z]+-{_ALNUM}+-{_ALNUM}{{16,}}",
    r"dp\.(?:pt|st|sa|ct)\.[A-Za-z0-9_.-]{32,}",
    rf"(?:sbp_|sb_secret_|glsa_|sntrys_|sntryu_|lin_api_|HRKU-|nfp_|lsv2_(?:pt|sk)_|pcsk_|tvly-|ntn_|fo1_|shp(?:at|ss|ca|pa)_){_URLSAFE}{{24,}}",
    r"AGE-SECRET-KEY-1[A-Z0-9]{40,}",
    # Git hosts.
    rf"gh[pousr]_{_ALNUM}{{20}}[A-Za-z0-9_]*",
    r"github_pat_[A-Za-z0-9_]{22,}",
    rf"GR1348941{_URLSAFE}{{20,}}",
    rf"gl(?:pat|dt|rt|ptt|cbt|oas|agent|ft|imt|soat)-{_URLSAFE}{{20,}}(?:\.[a-z0-9]{{2}}\.[a-z0-9]{{9}})?",
    r"(?:ATATT3|ATCTT3|ATBB)[A-Za-z0-9_=-]{24,}",
    # Package registries.
    rf"npm_{_ALNUM}{{36,}}",
    rf"pypi-AgE{_URLSAFE}{{32,}}",
    rf"rubygems_{_HEX}{{48}}",
    rf"dckr_[po]at_{_URLSAFE}{{20,}}",
    rf"(?:AKCp|cmVmdGtu){_ALNUM}{{50,}}",
    # Chat, mail and payments.
    r"xox[abeoprs](?:\.xox[bp])?-[0-9][A-Za-z0-9-]{9,}",
    r"xapp-[0-9]-[A-Za-z0-9-]{16,}",
    rf"SG\.{_URLSAFE}{{16,}}\.{_URLSAFE}{{16,}}",
    rf"(?:[sr]k_(?:live|test)_|whsec_){_ALNUM}{{16,}}",
    # Model providers.
    rf"sk-(?:ant-[a-z]+[0-9]+|proj|None|svcacct|admin|or-v1)-{_URLSAFE}{{16,}}",
    rf"(?:gsk_|csk-|pplx-|xai-){_ALNUM}{{40,}}",
    rf"nvapi-{_URLSAFE}{{40,}}",
    rf"ABSK{_BASE64}{{80,}}={{1,2}}",  # Amazon Bedrock
    # JSON Web Tokens.
    rf"eyJ{_URLSAFE}{{8,}}\.eyJ{_URLSAFE}{{8,}}\.{_URLSAFE}*",
)

_TOKENS_MARKED_INSIDE = (
    ("[A-Za-z0-9_~.]{3}", "[78]Q~[A-Za-z0-9_~.-]{30,}"),  # Microsoft Entra client secret
    (f"{_ALNUM}{{14}}", rf"\.atlasv1\.{_URLSAFE}{{40,}}"),
    ("[0-9]{8,10}", f":AA{_URLSAFE}{{30,}}"),  # Telegram
)
_DISCORD_TAIL = rf"\.{_URLSAFE}{{6}}\.{_URLSAFE}{{27,}}"

_SHORT_PREFIXED_TOKENS = (
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    rf"AIza{_URLSAFE}{{35,}}",
    rf"1//0{_URLSAFE}{{40,}}",  # Google refresh token
    rf"(?:hf|r8)_{_ALNUM}{{30,}}",
    rf"sk-{_ALNUM}{{20}}{_URLSAFE}*",
    rf"LTAI{_ALNUM}{{16,}}",  # Alibaba Cloud
    rf"dapi{_HEX}{{32}}",
    r"oy2[a-z0-9]{43}",  # NuGet
    rf"cio{_ALNUM}{{32}}\b",  # crates.io
)

_KEY_BEGIN = "-----BEGIN[A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----"
_KEY_GAP = r"(?:\\[nr]|[^A-Za-z])"  # Newlines, line numbers, diff marks, or the commas of a JSON array.
_KEY_HEADERS = rf"""(?:{_KEY_GAP}*(?:Proc-Type|DEK-Info|Version|Comment):[^\n"\\]*)*"""
_KEY_LINE = rf"""(?:\r?\n|\\n)[^\n"\\]*?{_BASE64}{{40,}}"""  # With any prefix, such as grep's file name.

_WORDS = re.compile(rb"(?:[A-Z]?[a-z]{2,}+[0-9]?[-_./]{0,2}){1,6}|[A-Z]+(?:_[A-Z]+)+")


def _is_no_blob(before: bytes, secret: bytes, after: bytes) -> bool:
    """A longer run is a piece of some encoded blob that happens to have the prefix."""
    return len(secret) <= 120


def _is_given(before: bytes, secret: bytes, after: bytes) -> bool:
    return not is_stand_in(secret)


def _is_generated(before: bytes, secret: bytes, after: bytes) -> bool:
    return looks_random(secret)


def _is_credential(before: bytes, secret: bytes, after: bytes) -> bool:
    """Not code, nor the next word of a sentence about bearer tokens."""
    return after != b"(" and not is_stand_in(secret) and not _WORDS.fullmatch(secret)


RULES = (
    *(Rule(f"({token})") for token in _DISTINCT_TOKENS),
    *(Rule(f"{_EDGE}({token})", _is_no_blob) for token in _SHORT_PREFIXED_TOKENS),
    *(Rule(f"({head}{tail})", hint=tail) for head, tail in _TOKENS_MARKED_INSIDE),
    Rule(f"{_EDGE}([MNO]{_ALNUM}{{23,27}}{_DISCORD_TAIL})", _is_no_blob, hint=_DISCORD_TAIL),
    Rule(r"hooks\.slack\.com/(?:services|workflows|triggers)/([A-Za-z0-9/]{20,})"),
    Rule(r"webhook\.office\.com/webhookb2/([A-Za-z0-9@/_-]{20,})"),
    Rule(rf"discord(?:app)?\.com/api/webhooks/[0-9]+/({_URLSAFE}{{20,}})"),
    # A private key: whole or cut off, with a prefix on each line, with a gap in it, or only its tail.
    Rule(
        rf"{_KEY_BEGIN}{_KEY_HEADERS}{_KEY_GAP}*?"
        rf"({_BASE64}{{16,}}(?:{_KEY_GAP}+{_BASE64}{{16,}})*(?:{_KEY_GAP}+{_BASE64}+{_KEY_GAP}*-----END)?)"
    ),
    Rule(rf"{_KEY_BEGIN}((?:{_KEY_LINE})+)"),
    Rule(rf'{_KEY_BEGIN}([^"]*?{_BASE64}{{32}}[^"]*?)-----END'),
    Rule(rf"((?:{_BASE64}+(?:\r?\n|\\n))+)-----END[A-Z0-9 ]*PRIVATE KEY", _is_generated),
    # In URLs.
    Rule(r"""[a-z0-9]://[^\s/:"'\\]*:([^\s/?#"\\]+)@[\w\[$]""", _is_given),
    Rule(r"""[a-z0-9]://[^\s/:"'\\]*:([^\s0-9/"'\\@][^\s"'\\@]*)@[\w\[$]""", _is_given),  # It is no port.
    Rule(rf"[a-z]://({_URLSAFE}{{20,}})@\w", _is_generated),
    # In headers and commands.
    Rule(
        rf"(?i:authorization){_QUOTE}\]? *[:=,] *\[?{_QUOTE}(?:[A-Za-z]+ +)?([A-Za-z0-9_.~+/=-]{{8,}})", _is_credential
    ),
    Rule(r"(?i:bearer) +([A-Za-z0-9_.~+/=-]{16,})", _is_credential),
    Rule(rf"""(?i:cookie){_QUOTE}: *{_QUOTE}([\w.-]+=(?:[^\n"'\\]*=)?[^\s"'\\;]{{8,}}[^\n"'\\]*)""", _is_given),
    Rule(r"[?&](?i:sig|signature|x-amz-signature|x-goog-signature|key)=([A-Za-z0-9%_.~+/=-]{20,})", _is_credential),
    Rule(rf'"auth\\*" *: *\\*"({_BASE64}{{16,}})', _is_credential),  # Docker's config.json
    Rule(rf"""curl [^\n]*?(?:-u|--user) +{_QUOTE}[^\s:"']+:([^\s"'\\]{{4,}})""", _is_given),
    Rule(r"machine +\S+\s+login +\S+\s+password +([^\s\"\\]+)", _is_given),  # .netrc
    Rule(
        rf"""(?:--password +|sshpass +-p *|(?:docker|podman) login [^\n"]*?-p +){_QUOTE}([^\s"'\\-][^\s"'\\]{{3,}})""",
        _is_given,
    ),
    Rule(rf"""(?:mysql|mariadb)(?:dump|admin)? (?:[^\n"|;]*? )?-p{_QUOTE}([^\s"'\\]{{4,}})""", _is_given),
    # Given to a telling name.
    *(Rule(pattern, assignments.is_quoted_secret, whole_value=True) for pattern in assignments.QUOTED),
    Rule(assignments.BARE, assignments.is_bare_secret),
    Rule(assignments.IN_ENVIRONMENT, assignments.is_environment_secret),
    *(Rule(pattern, assignments.is_generated_secret) for pattern in assignments.WEAK),
)
