"""Values given to a name that suggests a secret. It tells `DB_PASSWORD=hunter2` from `password = input()`."""

import re
from collections.abc import Iterator

from . import names, structures, values
from .extents import JUDGED, default_at, opens_string, quoted_at, secret_at
from .names import Kind, Name
from .rule import Passage, Rule, Span
from .values import Style

_CLOSERS = rb"""(?P<closers>["'`*\]]{0,4})"""
_TYPE = rb"(?:\??: ?[&A-Za-z][\w.&\[\]<>|' ?]{0,40}? (?==)|\[[0-9]*\]| (?:string|(?i:varchar)\S{0,8})(?= ?:?=))"
_SIGN = re.compile(
    rb"%b%b?(?P<space>[ \t]{0,60})(?P<sign>:=|=>|[?+]=|(?:\|\||\?\?)=|<-|[=!]==?(?= )|=|::(?= )|:(?!:))(?:\*\*(?= ))?"
    rb"(?P<gap>[ \t]{0,60}(?:\\\n[ \t]{0,60})?)" % (_CLOSERS, _TYPE)
)
_YAML_MARK = re.compile(rb"(?:&(?!mut )[\w-]{1,60}|!!\w{1,9}) +")
_SECTION = re.compile(rb"""(?m)^\s{0,2}\[[\w .:"/-]+\]$""")
_LAST_PLAIN_WORD = re.compile(rb"[A-Za-z][a-z]{5,40}(?=[ \t]{0,60}(?:\n|\Z))")
_NEARBY = 4000  # Bytes.
_STRING = rb"""(?=[bru@]?["'`])"""
_ARGUMENT = rb"""(?:"[^"\n]*"|'[^'\n]*'|:\w+)"""
# What comes between the look-up of a setting and its default, in various languages.
_OR_ELSE = (
    rb"(?:[)\]]? ?(?:\|\||\?\?|\?:|\bor\b)\s{0,40}|\)\.(?:unwrap_or|getOrElse|orElse)\w{0,5}\((?:\|_\| )?"
    rb"|\)? ?\| ?default[( ]|\) ?\{ ?)"
)
_FALLBACK = re.compile(rb"""["']?%b%b""" % (_OR_ELSE, _STRING))
# What may stand between a sign and its string: a line break, a wrapper, or a look-up that falls back on it.
_LEADS_TO_STRING = re.compile(
    rb"(?:\(?\s{1,60}|\(|(?:new )?(?:[\w.]{0,30}(?:Secret(?:Str|Bytes|String)?|String|Some|sensitive|b64decode)"
    rb"""(?:::\w+)?|\[\]byte|str)\(|Field\((?:default=)?|(?:"[^"\n]*"|null) -> """
    rb"|[\w.:$]{0,40}(?i:env|get|fetch|config)\w{0,20}\(%b,\s{0,40}(?:default ?[=:] ?)?"
    rb"|[\w.:$?]{1,60}(?:[(\[]%b)?%b)%b" % (_ARGUMENT, _ARGUMENT, _OR_ELSE, _STRING)
)
_NEXT_ARGUMENT = re.compile(rb"""["']\s{0,9},\s{0,60}(?:default(?:_?[vV]alue)? ?[=:] ?)?%b""" % _STRING)
_IN_TUPLE = re.compile(rb', {0,40}(?:<<)?(?="[^"\n]{0,300}"(?:>>)? ?\})')  # Erlang's, and Elixir's.
_SETS_OR_DEFAULTS = re.compile(rb"""(?i)(?:define|env\w*|\bset\w*|put|fetch|config|property|environ\.get)\(\s*["']$""")
_SETTER = re.compile(rb"(?:^|\.)(?:set|with)[A-Z_]|\.(?:password|secret|token|apiKey|clientSecret)$")
_OPENS_ELEMENT = re.compile(rb"""<(?:\w+:|(?:entry|string|prop|param|\w*[sS]etting|property) (?:name|key)=["'])?$""")
_ELEMENT = re.compile(rb"[\"']?(?: [^<>\n]{0,80})?(?<!/)>\s{0,60}(?:<!\[CDATA\[(.*?)\]\]>|([^<]+?)\s{0,60}</)")

_AFTER_SPACE = re.compile(rb"""["']?[ \t]{1,60}(?:\\\n[ \t]{0,60})?(?:[0-9] )?(?=\S)""")
_NEXT_LIST_ITEM = re.compile(rb"""["']?\n[ \t]{0,60}- +(?=\S)""")
_WORD = re.compile(rb"\S+")
_ENDS_DIRECTIVE = re.compile(rb"[ \t]{0,60}(?:\n|\Z|#|\\\n)")
_STARTS_DIRECTIVE = re.compile(
    rb"[\s#]*(?:(?i:config set|set -[a-zA-Z]+|set|setx|setenv|env|option|enable|define|stats) +)?"
)
_SETS_VARIABLE = re.compile(rb"\s*(?:ENV|(?i:setenv|setx)|set -[a-zA-Z]+|fastcgi_param|uwsgi_param) +")
_ONLY_A_DIRECTIVE = re.compile(rb"(?i)requirepass|masterauth|(?:root|bind)pw|auth[-_]pass|wpa-psk")
_SENTENCE = re.compile(
    rb"""[`*]{0,2}(?: (?:for|of) \S{1,40}(?: \w{1,12})?)?(?: is:?| was| (?:set )?to|:) [`"'*]{0,2}"""
)
_SENTENCE_WORD = re.compile(rb"""[^\s`"'*]*[^\s`"'*.,;)]""")


def _find(passage: Passage) -> Iterator[Span]:
    text, start, end = passage.text, 0, 0
    for name in names.names_in(passage):
        if start <= name.start < end:  # It is part of the last secret, which is not read twice.
            continue
        span = _assigned(text, name) or _in_call(text, name) or _in_element(text, name) or _in_sentence(text, name)
        span = span or _after_space(text, name)
        for start, end in [span] if span else structures.values_apart(text, name):
            yield start, end


def _assigned(text: bytes, name: Name) -> Span | None:
    """The value after a sign: `name = value`, `name: value`, `${name:-value}` and the like."""
    if name.before.endswith(b"${"):
        return default_at(text, name.start - 2, name.kind)
    sign = _SIGN.match(text, name.end)
    if not sign:
        return None
    position = sign.end()
    if sign["sign"] == b":":
        if name.spelling == b"PASS":  # A test runner's verdict, as a rule.
            name = name._replace(kind=Kind.VAGUE)
        if mark := _YAML_MARK.match(text, position):
            position = mark.end()
    if len(sign["sign"]) > 1 and sign["sign"].startswith((b"==", b"!=")):
        return _string(text, position, name.kind, strictly=True)
    lead = _LEADS_TO_STRING.match(text, position, position + JUDGED)
    if lead and not (lead[0].isspace() and sign["sign"] == b":"):
        span = _string(text, lead.end(), name.kind)
        # Terraform's plan shows the old value before the new.
        return (position + 1, span[1]) if span and lead[0].endswith(b'" -> ') else span
    before = name.before
    if sign["closers"].strip(b"*]"):  # The quote before the name is closed, and encloses nothing more.
        before = before[:-1] or b"{"
        if opens_string(text, position):
            before = b""
    return secret_at(text, position, name.kind, _style(text, name, sign), before)


def _style(text: bytes, name: Name, sign: re.Match[bytes]) -> Style:
    """The style of an assignment. Environment variables, options, properties and INI files take literals."""
    if sign["sign"] == b":":
        is_variable = name.spelling.isupper() and name.kind is Kind.PASSWORD and not sign["closers"]
        return Style.LITERAL if is_variable and _is_one_word(text, sign.end()) else Style.COLON
    if not (sign["space"] or sign["gap"]):
        is_property = not name.before.strip() and name.spelling.count(b".") > 1
        return Style.LITERAL if name.spelling.isupper() or name.spelling[:1] == b"-" or is_property else Style.EQUALS
    is_ini = len(name.before) < 3 and not name.before.strip()
    if is_ini and (_SECTION.search(text, max(name.start - 600, 0), name.start) or _is_unused_word(text, name, sign)):
        return Style.LITERAL
    return Style.SPACED


def _is_unused_word(text: bytes, name: Name, sign: re.Match[bytes]) -> bool:
    """Whether a password is set to one plain word that the text nowhere else uses, as code would use a variable."""
    word = _LAST_PLAIN_WORD.match(text, sign.end())
    if not word or name.kind is not Kind.PASSWORD or sign["sign"] != b"=" or names.kind_of(word[0]):
        return False
    return text.count(word[0], max(name.start - _NEARBY, 0), name.end + _NEARBY) == 1


def _is_one_word(text: bytes, position: int) -> bool:
    """Whether one word is all that is left of the line."""
    word = _WORD.match(text, position, position + JUDGED)
    return bool(word and _ENDS_DIRECTIVE.match(text, word.end()))


def _in_call(text: bytes, name: Name) -> Span | None:
    """The string in `define("name", "value")`, `env.name || "value"`, `setName("value")` or `{name, "value"}`."""
    if name.before.endswith((b"{", b"{:")) and (pair := _IN_TUPLE.match(text, name.end)):
        return _string(text, pair.end(), name.kind)
    if fallback := _FALLBACK.match(text, name.end):
        return _string(text, fallback.end(), name.kind)
    if text[name.end : name.end + 1] == b"(" and _SETTER.search(name.spelling):
        return _string(text, name.end + 1, name.kind)
    if name.before.endswith((b'"', b"'")) and (argument := _NEXT_ARGUMENT.match(text, name.end)):
        # In a mere list of names, the next string is another name.
        sure = name.spelling.startswith(b"--") or _SETS_OR_DEFAULTS.search(name.before[-40:])
        quoted = quoted_at(text, argument.end(), argument.end() + JUDGED)
        is_key = quoted and text.startswith(b":", quoted[1] + 1)
        return None if is_key else _string(text, argument.end(), name.kind, strictly=not sure)
    return None


def _in_element(text: bytes, name: Name) -> Span | None:
    """The content of `<name>value</name>` or `<entry key="name">value</entry>`."""
    is_tag = _OPENS_ELEMENT.search(name.before[-40:])
    element = _ELEMENT.match(text, name.end, name.end + 8 * JUDGED) if is_tag else None
    if element and values.is_quoted_secret(element[element.lastindex or 0], name.kind):
        return element.span(element.lastindex or 0)
    return None


def _in_sentence(text: bytes, name: Name) -> Span | None:
    """The value in "the name is value" or "name for someone: value", if it looks like a password."""
    sentence = _SENTENCE.match(text, name.end)
    if not sentence or sentence[0] == b": " or name.kind is Kind.VAGUE:
        return None
    word = _SENTENCE_WORD.match(text, sentence.end(), sentence.end() + JUDGED)
    return word.span() if word and values.looks_like_password(word[0]) else None


def _after_space(text: bytes, name: Name) -> Span | None:
    """The value with no sign before it, as in `--name value` or a server's directive."""
    space = _AFTER_SPACE.match(text, name.end) or (name.spelling[:2] == b"--" and _NEXT_LIST_ITEM.match(text, name.end))
    if not space:
        return None
    position = space.end()
    is_option = name.spelling.startswith(b"-") and text[position : position + 1] != b"-"
    is_directive = bool(_STARTS_DIRECTIVE.fullmatch(name.before))
    sure = bool(_ONLY_A_DIRECTIVE.fullmatch(name.spelling.lstrip(b"-")))
    if opens_string(text, position):
        in_prose = text.startswith(b"`", position) or not (is_option or is_directive or sure)
        return _string(text, position, name.kind, strictly=in_prose)
    word = _WORD.match(text, position, position + JUDGED)
    assert word
    is_last = _is_one_word(text, position)
    alone = is_directive and is_last
    is_name = word[0].isalpha() and (word[0].isupper() or names.kind_of(word[0]))
    is_variable = is_last and name.kind is Kind.PASSWORD and _SETS_VARIABLE.fullmatch(name.before)
    if (sure and alone) or is_variable or (is_option and not (is_name or values.is_small_word(word[0]))):
        return secret_at(text, position, name.kind, Style.LITERAL, name.before + name.spelling)
    # Anywhere else this may be a sentence, so the word has to look like a secret.
    value = word[0].rstrip(b"\"'`,;.)")
    is_setting = alone or sure or (is_last and (name.kind is Kind.PASSWORD or b"_" in name.spelling))
    typed = is_setting and name.kind is not Kind.VAGUE and values.looks_like_password(value)
    if typed or (values.is_generated(value) and not values.is_code(value) and (alone or name.kind is not Kind.VAGUE)):
        whole = _WORD.match(text, position)
        return (position, position + len(whole[0].rstrip(b"\"'`,;"))) if whole else None
    return None


def _string(text: bytes, position: int, kind: Kind, *, strictly: bool = False) -> Span | None:
    """The string at the position, if it is a secret. `strictly` is for places that often hold a plain word."""
    quoted = quoted_at(text, position, position + JUDGED)
    if not quoted:
        return None
    value = text[slice(*quoted)]
    if strictly and not values.is_plainly_secret(value, kind):
        return None
    return secret_at(text, position, kind, Style.LITERAL)


RULES = (Rule(names.HINT, _find),)
