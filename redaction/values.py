"""Judge a value by its looks: made by a generator, typed as a password, a placeholder, code or prose."""

import re
import string
from enum import Enum, auto

from .names import Kind


class Style(Enum):
    """How a value is given to its name, which says how likely an unquoted one is to be code."""

    LITERAL = auto()
    """`NAME=value`, an option or a connection string."""
    EQUALS = auto()
    """`name=value`"""
    COLON = auto()
    """`name: value`"""
    SPACED = auto()
    """`name = value`"""


_PLACEHOLDER = re.compile(
    # Variables of shells, PHP and Windows.
    rb"\$[{(]|\$[A-Z_][A-Z0-9_]*\b(?![!#%^*@])|\$[a-z_][A-Za-z_]*(?:$|->|[\[(.,;:) ])|\$[0-9]$|%\w+%$"
    # Templates and format strings.
    rb"|%[({]|%s(?!\w)|#\{|<[%?]|\{\{|.*\{\{.*\}\}|\{[\w.:!\[\]()' -]{0,60}\}$|@\w+@$|__[A-Z_]+__$"
    # What a manual writes, and masks.
    rb"|<.*>[.,;]?$|<[a-z_-]+$|\[[A-Za-z _-]*\]|(?i:your)[-_ ]|(?:[*xX._#:-]|\xe2\x80[\xa2\xa6])+$"
    rb"|[\w-]{0,12}(?:\.\.\.|\xe2\x80\xa6)$"
    # References to a secret that is kept elsewhere.
    rb"|![A-Za-z]+ |(?:op|vault|ref\+\w+|secretsmanager|ssm|sm)://|arn:aws|ENC\[|(?:env|file):[\w/.-]+$"
    # A here-document's start, a grammar's rule, and a colour.
    rb"|<<[-~<]? ?\W?[A-Z]+\W?$|1\*[a-z<(]|\\(?:033|x1b|e)\["
)
_PATH = re.compile(
    rb"[~.]{0,2}(?:/[a-z0-9_.-]+)+/?|(?:/Users|/home|[A-Z]:\\|~/|\./).*|[\w./-]+\.(?:json|pem|key|txt|ya?ml|env|p12)"
    rb"|https?://[^@]*"
)
_NO_VALUE = re.compile(
    rb"(?i)true|false|none|null|nil|undefined|optional|string|bytes|bool(?:ean)?|number|object|unknown|required.*"
    rb"|text|varchar.*|empty|hidden|redacted|masked|enabled|disabled|include|omit|same-origin|inherit|prompt|unset"
    rb"|(?:os|process|self|this)\.[a-z_].*|(?:[a-z_.-]*[_.-])?(?:pass(?:word|wd|phrase)?|secret|token|key|auth)s?"
)

# For telling generated text from names.
_SEGMENT = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_WORDS = re.compile(rb"(?:[A-Z]?[a-z]{2,}+|[A-Z]{2,6}(?![a-z])|[0-9]++|[_-])++")
_LONG_WORD = re.compile(rb"[A-Z_-][a-z]{3,}|^[a-z]{4,}")
_GENERATED = re.compile(rb"[\w+/=:.~%-]+")
_INTERPOLATION = re.compile(rb"[$#]?\{[A-Za-z_][\w.]{0,40}\}")
_LONG_HEX = re.compile(rb"[0-9a-fA-F-]{20,}")
_NOT_VOWELS = bytes(set(range(256)) - set(b"aeiouyAEIOUY"))
_DIGIT, _LETTER = re.compile(rb"[0-9]"), re.compile(rb"[A-Za-z]")
_LONG_RUN = re.compile(rb"[A-Za-z0-9]{14,}")
_QUOTE = re.compile(rb"""(?<![A-Za-z0-9])["'`]""")

# For telling a password from prose and code.
_SMALL_WORDS = re.compile(
    rb"(?i)(?:^| )(?:the|an?|to|for|of|if|is|are|be|in|on|or|and|not|no|with|from|by|as|that|this|must|should|will"
    rb"|when|can|cannot|expected|invalid|missing|use[ds]?|please|your|see|optional"
    rb"|str|string|password|secret|token|key)(?:[ ,.:]|$)"
)
_VARIABLE = re.compile(rb"(?:\.\.\.|[&*@!$:]{1,2})?[A-Za-z_]\w*+(?:(?:[?!&]?\.|->|::)[#$]?[A-Za-z_]\w*+)*+")
_NUMBERED_NAME = re.compile(
    rb"[a-z][A-Za-z]*(?:[pP]ass(?:word|wd)?|[tT]oken|[kK]ey|[sS]ecret)[0-9]|(?:pass(?:word|wd)?|pwd?|token|arg)[0-9]"
    rb"|\w*(?i:int|float|sha|base|utf|bytes|oauth|pkcs|aes|ed|x|rsa)(?:[1278]|16|32|64|128|256|448|50\d|512|25519)"
    rb"(?:[A-Z_][a-z]+)+|(?i:u?int|float|sha|base|utf|bytes|oauth|pkcs|aes)[0-9]{1,3}"
)
_PASSWORD_DIGITS = re.compile(rb"[a-z][0134][a-z]+[0-9_]|(?<![0-9])(?!128|256|384|512)[0-9]{3}|[!@#%^]")
_KEYWORD = re.compile(rb"(?:await|new|not|async|function|func|fn|lambda|typeof|yield|if|match|try|mut|return) ")
_CALL = re.compile(rb"!?[(\[<{]")
_ENDS_AS_CODE = re.compile(rb"""[)\]>},;:({\[\\]$|[ "']|[)\]][.!?]?[.a-z_]*$""")
_ENDS_ITEM = re.compile(rb"[?!*]?[,;)}\]:]+(?:$|\s|(?<!:)[\w$]+[=:(]|[\"'.])|[?*]$")
_OPERATOR = re.compile(rb"\s+(?:[-+*/%|&?:=<>!.^\\{(\[]|(?:if|or|and|as|in|is|for|else|instanceof)\b)")


def is_placeholder(value: bytes) -> bool:
    """Whether it is a variable, a template or a mask that stands where a secret would."""
    if value[:1] == b"$" and value[1:].isalnum() and has_random_run(value):
        return False
    rest, filled_in = _INTERPOLATION.subn(b"", value[:400])
    return bool(_PLACEHOLDER.match(value[:400]) or (filled_in and not is_mixed(rest)))


def is_mixed(value: bytes) -> bool:
    """Whether it has both letters and digits, and is long enough for a password."""
    return len(value) >= 6 and bool(_DIGIT.search(value) and _LETTER.search(value))


def looks_random(value: bytes) -> bool:
    """Whether it is unlike a name, whose words are longer than random runs of one case, and richer in vowels."""
    segments = _SEGMENT.findall(value)
    length = sum(map(len, segments))
    if length < 12:
        return False
    if _LONG_HEX.fullmatch(value):
        return not value.isdigit()
    if value.isalpha() and len(segments) == 1:
        return length >= 24
    letters = sum(len(segment) for segment in segments if segment.isalpha())
    vowels = len(value.translate(None, _NOT_VOWELS))
    if _WORDS.fullmatch(value) and len(_LONG_WORD.findall(value)) > 1 and vowels > 0.15 * letters:
        return False
    return letters > 0 and (length / len(segments) < (3.6 if length >= 24 else 3) or vowels < 0.25 * letters)


def has_random_run(value: bytes) -> bool:
    """Whether it has a long random run of letters and digits, which no code or prose has."""
    return any(is_mixed(run) and looks_random(run) for run in _LONG_RUN.findall(value))


def is_scrambled(value: bytes) -> bool:
    """Whether it was drawn from all printable characters, as WordPress's salts are. Patterns and prose use fewer."""
    distinct = set(value[:64])
    punctuation = distinct.intersection(string.punctuation.encode())
    return len(distinct) >= 38 and len(punctuation) >= 8 and value.isascii() and value.count(b" ", 0, 64) < 5


def could_be_secret(value: bytes) -> bool:
    """Whether it could be a secret at all, unlike a placeholder, a path or a word such as `null`."""
    if len(value) < 4 or is_placeholder(value):
        return False
    return not (_NO_VALUE.fullmatch(value) or _PATH.fullmatch(value))


def is_generated(value: bytes) -> bool:
    """Whether it is one word that looks as if a generator made it."""
    if b" " in value or b"://" in value or not could_be_secret(value):
        return False
    return has_random_run(value) or bool(
        _GENERATED.fullmatch(value) and looks_random(max(re.split(rb"[._:]", value), key=len))
    )


def looks_like_password(value: bytes) -> bool:
    """Whether it is one word that reads as a password, for places where prose or a column's name could also stand."""
    return is_generated(value) or (
        _has_password_digits(value) and b" " not in value and could_be_secret(value) and not is_code(value)
    )


def is_plainly_secret(value: bytes, kind: Kind) -> bool:
    """Whether it is a secret even in a place that more often holds a name or a description."""
    return looks_like_password(value) if kind is Kind.PASSWORD else is_generated(value)


def is_quoted_secret(value: bytes, kind: Kind) -> bool:
    """Whether a value that is known to be a literal is a secret."""
    if not could_be_secret(value):
        return False
    if kind is Kind.VAGUE:
        return is_generated(value)
    if b" " in value or value.endswith(b":"):
        return has_random_run(value) or (kind is Kind.PASSWORD and not _is_label(value))
    return kind is Kind.PASSWORD or is_mixed(value) or len(value) >= 20 or looks_random(value)


def is_bare_secret(value: bytes, line: bytes, kind: Kind, style: Style) -> bool:
    """Whether an unquoted value is a secret. `line` is the value with whatever follows it on its line."""
    first = value.split(None, 1)[0] if value.strip() else b""
    if not could_be_secret(value) or is_placeholder(line):
        return False
    if _has_unquoted_random_run(value):
        return kind is not Kind.VAGUE or has_random_run(first)
    if _NO_VALUE.fullmatch(first.rstrip(b",;)}")):
        return False
    if style is Style.COLON and value.isalpha() and line[len(value) :].lstrip().startswith((b")", b"}")):
        line = value
    if is_code(value if style is Style.LITERAL else line, style):
        return False
    if kind is Kind.VAGUE:
        return is_generated(first)
    if first.isalpha() and style is not Style.LITERAL:
        return _is_secret_word(value, line, kind, style)
    if style is Style.LITERAL:
        return kind is Kind.PASSWORD or is_mixed(value) or (len(value) >= 8 and not value.isdigit())
    if _VARIABLE.fullmatch(first) and not is_mixed(first) and first[-1:].isalpha():
        return looks_random(first)
    if kind is Kind.PASSWORD:
        return is_mixed(first) or first == value or not (first[:1].isdigit() or _SMALL_WORDS.search(value))
    return is_mixed(first) and (first.count(b"_") < 2 or looks_random(first))


def is_code(line: bytes, style: Style = Style.EQUALS) -> bool:
    """Whether the line starts with an expression: a variable, a call or a bracket."""
    variable = _VARIABLE.match(line)
    if not variable:
        return line[:1] in b"([{=>/|" and (bool(_ENDS_AS_CODE.search(line)) or not is_mixed(line))
    name, rest = variable[0], line[variable.end() :]
    typed = _has_password_digits(name.lstrip(b"&*@!$"))
    is_path = bool(re.search(rb"\w(?:[?!&]?\.|->|::)", name))
    if _CALL.match(rest):
        odd = style is not Style.SPACED and not is_path and re.fullmatch(rb"[(\[][0-9]{2,}[)\]]\W*", rest)
        return bool(_ENDS_AS_CODE.search(rest)) and not odd
    if is_path:
        literal = style is Style.LITERAL or (typed and style is not Style.SPACED and name[-1:].isdigit())
        return not (literal or looks_random(max(name.split(b"."), key=len))) and not re.match(rb"[-@#!%^~+]\w", rest)
    if typed:
        return (
            style is Style.SPACED and bool(_ENDS_ITEM.match(rest) or _OPERATOR.match(rest)) and not looks_random(name)
        )
    if not rest:
        return style is not Style.LITERAL and (b"_" in name or not name[:1].isalpha()) and not looks_random(name)
    return bool(_KEYWORD.match(line) or _ENDS_ITEM.match(rest) or _OPERATOR.match(rest))


def _has_password_digits(word: bytes) -> bool:
    """Whether its digits are a password's, as in `hunter2`, and not a name's, as in `password2` or `key_sha256`."""
    if not is_mixed(word) or _NUMBERED_NAME.fullmatch(word):
        return False
    return b"_" not in word or bool(_PASSWORD_DIGITS.search(word))


def _has_unquoted_random_run(value: bytes) -> bool:
    """Whether a random run comes before any quoted argument, which is more often an id."""
    return has_random_run(_QUOTE.split(value, 1)[0])


def _is_secret_word(value: bytes, line: bytes, kind: Kind, style: Style) -> bool:
    """Whether a value that starts with a plain word is a secret. It could as well be a variable, a type or prose."""
    word = value.split()[0]
    if looks_random(word):
        return True
    if kind is not Kind.PASSWORD:
        return False
    words = line.split(b" #")[0].split()
    if len(words) > 1 and style is not Style.EQUALS:
        is_prose = word == value or _SMALL_WORDS.search(value) or value[-1:] in b".,;:"
        return not is_prose and (len(words) > 2 or is_mixed(value) or value.islower())
    if len(word) < 6 or style is Style.SPACED or re.search(rb"^pass|Pass|Secret", word):
        return False
    return style is Style.EQUALS or not re.fullmatch(rb"[a-z]*(?:[A-Z][a-z]{2,})+", word)


def _is_label(text: bytes) -> bool:
    """Whether quoted words speak of a password, as a prompt or a message does, instead of being one."""
    speaks = re.search(rb"(?i)\b(?:pass(?:word|phrase)s?|secrets?)\b|[.:?] ?$", text)
    return bool(speaks) and not is_mixed(text.split()[0] if text.strip() else b"") and not text.islower()


def is_small_word(word: bytes) -> bool:
    """Whether it is a word that would follow an option's name in a sentence about it."""
    return bool(_SMALL_WORDS.match(word)) or word.rstrip(b"s.,") in (b"option", b"flag", b"argument", b"parameter")
