"""Secrets that their own shape gives away: services' tokens, private keys, and passwords in URLs and headers."""

import re
from collections.abc import Callable, Iterator

from ..model.patterns import Pattern
from .rule import Passage, Rule, Span
from .values import is_mixed, is_placeholder, looks_like_password, looks_random

# Before a prefix that could also be the tail of a word: no letter or digit, unless it ends an escape.
_EDGE = r"(?:^|[^A-Za-z0-9]|\\[bfnrt]|\\u[0-9a-fA-F]{4}|%[0-9A-F]{2}|\[[0-9;]*[mK])"
_ALNUM = "[A-Za-z0-9]"
_URLSAFE = "[A-Za-z0-9_-]"
_BASE64 = "[A-Za-z0-9+/=]"
_HEX = "[0-9a-f]"
_QUOTE = r"""(?:\\*["'])?"""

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

_KEY_BEGIN = "---BEGIN[A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----"
_KEY_GAP = r"(?:\\[nrt]|\\u[0-9a-f]{4}|[^A-Za-z])"  # Line breaks, or what joins a program's strings.
_KEY_HEADERS = rf"""(?:{_KEY_GAP}*(?:Proc-Type|DEK-Info|Version|Comment):[^\n"\\]*)*"""
_KEY_LINE = rf"""\n[^\n"\\]*?{_BASE64}{{40,}}"""  # Behind any prefix, such as a log's.
_WHOLE_KEY = Pattern(
    rf"{_KEY_BEGIN}{_KEY_HEADERS}{_KEY_GAP}*?"
    rf"({_BASE64}{{16,}}(?:{_KEY_GAP}+{_BASE64}{{16,}})*(?:{_KEY_GAP}+{_BASE64}+{_KEY_GAP}*-----END)?)"
)

_WORDS = re.compile(rb"(?:[A-Z]?[a-z]{2,}+[0-9]?[-_./]{0,2}){1,6}|[A-Z]+(?:_[A-Z]+)+")


def _shape(pattern: str, confirm: Callable[[bytes], bool] = bool, hint: str | None = None) -> Rule:
    """A rule that hides the pattern's group, if `confirm` agrees that it is a secret."""
    compiled = Pattern(pattern)

    def find(passage: Passage) -> Iterator[Span]:
        spans = (match.span(1) for match in passage.matches(compiled))
        return ((start, end) for start, end in spans if confirm(passage.text[start:end]))

    return Rule(hint or pattern, find)


def _whole_keys(passage: Passage) -> Iterator[Span]:
    """Private keys, followed through quotes too, since programs join them from many strings."""
    position = 0
    while match := _WHOLE_KEY.search(passage.text, position):
        yield match.span(1)
        position = match.end()


def _is_short(secret: bytes) -> bool:
    """Whether it has a token's length. A longer run is a piece of an encoded blob that happens to have the prefix."""
    return len(secret) <= 120


def _is_literal(secret: bytes) -> bool:
    return not is_placeholder(secret)


def _is_mixed_literal(secret: bytes) -> bool:
    return is_mixed(secret) and not is_placeholder(secret)


def _is_credential(secret: bytes) -> bool:
    """Whether it is neither a call nor the next word of a sentence about bearer tokens."""
    return not (secret.endswith(b"(") or is_placeholder(secret) or _WORDS.fullmatch(secret))


TOKEN_RULES = (
    *(_shape(f"({token})") for token in _DISTINCT_TOKENS),
    *(_shape(f"{_EDGE}({token})", _is_short) for token in _SHORT_PREFIXED_TOKENS),
    *(_shape(f"({head}{tail})", hint=tail) for head, tail in _TOKENS_MARKED_INSIDE),
    _shape(f"{_EDGE}([MNO]{_ALNUM}{{23,27}}{_DISCORD_TAIL})", _is_short, _DISCORD_TAIL),
    _shape(r"hooks\.slack\.com/(?:services|workflows|triggers)/([A-Za-z0-9/]{20,})"),
    _shape(r"webhook\.office\.com/webhookb2/([A-Za-z0-9@/_-]{20,})"),
    _shape(rf"discord(?:app)?\.com/api/webhooks/[0-9]+/({_URLSAFE}{{20,}})"),
)

# A key may be whole or cut off, have a prefix on each line or a gap in it, or show only its tail.
_PRIVATE_KEY_RULES = (
    Rule("PRIVATE KEY", _whole_keys),
    _shape(rf"{_KEY_BEGIN}((?:{_KEY_LINE})+)", hint="PRIVATE KEY"),
    _shape(rf'{_KEY_BEGIN}([^"]*?{_BASE64}{{32}}[^"]*?)-----END', hint="PRIVATE KEY"),
    _shape(rf"((?:{_BASE64}+\n[ \t]*)+)-+END[A-Z0-9 ]*PRIVATE KEY", looks_random, "PRIVATE KEY"),
    _shape(rf"Private-Lines: [0-9]+\s+((?:{_BASE64}+\s+)*{_BASE64}{{8,}})", hint="Private-Lines"),  # PuTTY
)

_USER = r"""[a-z0-9]://[^\s/:"'\\]*:"""
_USER_HINT = r"""://[^\s/:"]*:[^\s"]*@"""
_ADDRESS_RULES = (
    _shape(rf"""{_USER}([^\s/?#"]+)@[\w\[$/{{]""", _is_literal, _USER_HINT),
    _shape(rf"""{_USER}([^\s0-9/"'\\@][^\s"'\\@]*)@[\w\[$]""", _is_literal, _USER_HINT),  # It is no port.
    _shape(rf"""{_USER}([0-9]+[A-Za-z][^\s"'\\@]*)@[\w\[$]""", _is_literal, _USER_HINT),
    _shape(rf"[a-z]://({_URLSAFE}{{20,}}):?(?:x-oauth-basic)?@\w", looks_random),
    _shape(r"""\w:([^\s"'`:][^\s"'`]*)@(?:tcp|unix|cloudsql)\(""", _is_literal, r"@(?:tcp|unix|cloudsql)\("),  # Go
    _shape(r"""\w:([^\s"'`:/]+)@[\w.-]+:[0-9]{2,5}\b""", _is_mixed_literal, r"@[\w.-]+:[0-9]{2}"),  # With no scheme.
    _shape(r"""\w:([^\s"'`:/]+)@(?:\([\w.:-]+\))?/\w""", _is_mixed_literal, r"@(?:\([\w.:-]+\))?/\w"),
    _shape(r"""jdbc:oracle:\w+:\w+/([^\s"']+)@""", _is_literal, "jdbc:oracle"),
    _shape(r"[?&](?i:sig|signature|x-amz-signature|x-goog-signature|key)=([\w%.~+/=-]{20,})", _is_credential),
    _shape(r"[?&](?:code|appid)=([\w%=-]{30,})", looks_random),
)

_HEADER_RULES = (
    _shape(
        rf"(?i:authorization){_QUOTE}\]? *(?:=>|[:=, ]) *\[?{_QUOTE}(?:[A-Za-z-]+ +)?([\w.~+/=-]{{8,}}\(?)",
        lambda secret: _is_credential(secret) and (is_mixed(secret) or looks_random(secret)),
        rf"(?i:authorization){_QUOTE}\]? *(?:[:=,]|(?:\S+ +)?\S*[0-9\"'])",
    ),
    _shape(r"(?i:bearer) +([\w.~+/=-]{16,}\(?)", _is_credential),
    _shape(
        rf"""(?i:cookie){_QUOTE}: *{_QUOTE}([\w.-]+=(?:[^\n"'\\]*=)?[^\s"'\\;]{{8,}}[^\n"'\\]*)""",
        _is_literal,
        rf"(?i:cookie){_QUOTE}:",
    ),
)

# host:port:database:user:password
_PGPASS = r"[\w.*/-]:(?:[0-9]{4,5}|\*):(?:[A-Za-z_][\w-]*|\*):(?:[A-Za-z_][\w.@-]*|\*):"
_END_OF_IPV6 = re.compile(rb"""(?:[0-9a-f]{4}|[0*]|[0-9a-f*]{1,4}(?::[0-9a-f*]{1,4})+)(?:[\s'"`/\]]|$)""")
_FILE_RULES = (
    _shape(rf"{_PGPASS}(\S[^\n]{{3,}})", lambda rest: _is_literal(rest) and not _END_OF_IPV6.match(rest), _PGPASS),
    _shape(  # .netrc
        r"""(?:machine\s+\S+(?:\s+(?:login|account|port)\s+\S+)*|default\s+login\s+\S+)\s+password[ \t]+([^\s"]\S*)""",
        lambda secret: _is_literal(secret) and len(secret) >= 6,
        r"password(?:[ \t]|\\+t)",
    ),
    _shape(
        r"(?i:user) \S+ on(?: [^\s>]+)* >(\S{6,})", _is_literal, r"(?i:user) \S+ on (?:[^\s>]+ ){0,3}>"
    ),  # Redis's access lists
    _shape(
        r"(?:sentinel auth-pass \S+|r[ow]community6?) +(\S{6,})", _is_mixed_literal, "sentinel auth-pass|r[ow]community"
    ),
    _shape(  # Postfix's sasl_passwd
        r"\](?::[0-9]+)?[ \t]+[\w.@+-]+:(\S{8,})",
        lambda secret: looks_random(secret) or looks_like_password(secret),
        r"\]:(?:25|465|587)\b",
    ),
    _shape(r"(md5[0-9a-f]{32}\b|SCRAM-SHA-256\$[0-9]+:[\w+/=$:]{20,})"),  # PostgreSQL's password hashes
    _shape(r"[\w.-]:(\$(?:[156y]|2[aby]|apr1|argon2id?)\$[\w./$=,+]{20,})"),  # shadow and htpasswd
    _shape(r"(?m)\t(?:TRUE|FALSE)\t[0-9]+\t[^\t\n]+\t(\S{12,})$", looks_random, r"(?:TRUE|FALSE)(?:\t|\\+t)[0-9]"),
)

# Most names that end in "pin" are a circuit board's, so only a few count.
_PIN = r"(?i:(?:(?:admin|user|so|card|sim|hsm|token|unlock|security)[_.-]?)?pin(?:_?code)?)"
_PIN_HINT = rf"(?i:pin(?:_?code)?){_QUOTE} *[:=] *{_QUOTE}\w{{4}}"
_PIN_RULES = (
    _shape(rf"(?:^|\W){_PIN}{_QUOTE} *[:=] *{_QUOTE}([0-9]{{4,12}})(?:[^\w.-]|$)", hint=_PIN_HINT),
    _shape(rf"""(?:^|\W)(?:[A-Z]*_)*PIN={_QUOTE}([^\s"']{{8,}})""", looks_like_password, r"PIN=\S{8}"),
)

RULES = (*TOKEN_RULES, *_PRIVATE_KEY_RULES, *_ADDRESS_RULES, *_HEADER_RULES, *_FILE_RULES, *_PIN_RULES)
