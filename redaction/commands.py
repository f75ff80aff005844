"""Passwords given to a program where no name tells of them: in short options, arguments and standard input."""

import re
from collections.abc import Callable, Iterator

from ..model.patterns import Pattern
from . import values
from .extents import JUDGED, default_at, quoted_at
from .names import Kind
from .rule import Passage, Rule, Span, line_before
from .structures import here_document

# Between two words: spaces, a continued line, or what parts the items of a list of arguments.
_GAP = r"""(?:["']?(?:,\s{0,80}|\n[ \t]{0,80}- +)|(?:[ \t]|[\\`^]\n){1,200}+)"""
_BARE = r"""(?:\\.|[^\s"'`\\])++"""
_WORD = rf"""(?:"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'|{_BARE})"""
_OPERAND = rf"""(?!["']?-){_WORD}"""
_OPTIONS = rf"(?:{_GAP}-[\w-]++)*"
# The rest of a command. It goes on where a line is continued, or the next is indented and starts with an option.
_COMMAND = re.compile(
    rb"""["']?(?:[^\n|;&\\'"`^,\]]++|[\\`^,]\n|\\.|'[^']*+'|"(?:[^"\\]++|\\[\s\S])*+"|[`^,'"]|[|;&\]](?=[^\s,}&|])"""
    rb"""|\n(?=[ \t]{1,80}-))*+"""
)
_BARE_WORD = re.compile(_BARE.encode())
_NO_PASSWORD = re.compile(rb"-.*|[0-9.]+:[0-9:]+(?:/\w+)?|[<>|&].*|[A-Z_]{4,12}")


def _option(letters: str) -> str:
    """An option whose value follows it, with or without a gap."""
    return rf"""(?<=[\s"'])(?:{letters})(?:=|{_GAP})?"""


def _spaced(letters: str) -> str:
    """An option whose value follows a gap, in a program that has longer options with the same start."""
    return rf"""(?<=[\s"'])(?:{letters})(?:=|{_GAP})"""


def _operand(number: int) -> str:
    """The start of the operand with this number, counted from 1, where no option takes a value."""
    return rf"""\A(?:{_OPTIONS}{_GAP}{_OPERAND}){{{number - 1}}}{_OPTIONS}{_GAP}"""


def _whole(word: bytes) -> Span | None:
    """Picks the word, unless it is an option, a port, a redirection or a placeholder."""
    return (0, len(word)) if values.could_be_secret(word) and not _NO_PASSWORD.fullmatch(word) else None


def _after(separator: bytes) -> Callable[[bytes], Span | None]:
    """Picks the password of `user:password`. With no password, a generated user name is the key."""

    def pick(word: bytes) -> Span | None:
        user, found, password = word.partition(separator)
        if values.is_generated(user) and len(password) < 10:
            return 0, len(user)
        return (len(user) + 1, len(word)) if found and _whole(password) and password[:2] != b"//" else None

    return pick


def _before_host(word: bytes) -> Span | None:
    """Picks the password of Oracle's `user/password@host`."""
    login = re.match(rb"(?:\w+=)?\w+/(.+?)(?:@[^@]*)?$", word)
    return login.span(1) if login and _whole(login[1]) else None


def _pass_phrase(word: bytes) -> Span | None:
    """Picks the password of OpenSSL's `pass:password`."""
    return _after(b":")(word) if word.startswith(b"pass:") else None


def _cookies(word: bytes) -> Span | None:
    """Picks all but the first name of `name=value; name=value`."""
    name, _, value = word.partition(b"=")
    return (len(name) + 1, len(word)) if len(value) >= 8 and _whole(value) else None


def _if_password(word: bytes) -> Span | None:
    """Picks the word if it looks like a password, for places that may hold something else."""
    is_path = b"/" in word and not values.is_generated(word)
    return _whole(word) if values.looks_like_password(word) and not is_path else None


def _assigned_value(word: bytes) -> Span | None:
    """Picks the value of `name=value`, if it is more than a word."""
    name, _, value = word.partition(b"=")
    return (len(name) + 1, len(word)) if values.looks_like_password(value) else None


_Pick = Callable[[bytes], Span | None]

# A program, and for each place in its command line what leads up to a word, and which part of that word is secret.
_PROGRAMS: dict[str, dict[str, _Pick]] = {
    "mysql[a-z_]*|mariadb[a-z-]*|mycli|7z[ar]?|unrar|rar": {r"""(?<=[\s"'])-p(?!\s|["'],)""": _whole},
    "mysqladmin|ldappasswd": {_spaced("password|-s"): _whole},
    "mongo(?:sh|dump|restore|export|import|stat)?|cqlsh|cypher-shell|sshpass|xfreerdp|rdesktop|jfrog|couchbase-cli": {
        _option("-p|/p:"): _whole
    },
    "(?:docker|podman|buildah|skopeo|nerdctl|oras|crane|registry|az|acr|oc|cf|fly|argocd|ibmcloud|cosign|auth) login"
    "|twine upload|poetry publish": {_option("-p"): _whole},
    # Most programs that log in, or take a user, spell the password's option alike.
    r"az|login|\w+ (?:-[uU]|--user|--username)": {_spaced("-[pP]"): _if_password},
    "redis-(?:cli|benchmark)|(?:valkey|keydb)-cli": {_spaced("-a"): _whole, _spaced("(?i:auth)"): _if_password},
    "sqlcmd|bcp|osql|isql|tsql|mosquitto_(?:pub|sub)|ipmitool|zip|unzip|ssh-keygen": {_option("-P"): _whole},
    "ssh-keygen": {_spaced("-N"): _whole},
    "ldap(?:search|add|modify|delete|whoami|passwd)|security add-[a-z]+-password": {_spaced("-w"): _whole},
    "security [a-z-]+-keychain|security import|useradd|usermod|rabbitmqadmin|beeline": {_spaced("-[pP]"): _whole},
    "snmp(?:walk|get|set|bulkwalk)": {_spaced("-[cAX]"): _if_password},
    "curl": {
        _option("-[a-zA-Z]{0,4}[uU]|--(?:proxy-)?user(?!-)"): _after(b":"),
        _spaced("-b|--cookie"): _cookies,
        _spaced("--oauth2-bearer"): _whole,
    },
    "xh|ab|skopeo|etcdctl": {_spaced("-[aA]|--auth|--user|--(?:src-|dest-)?creds"): _after(b":")},
    r"https?(?: \S+){0,3} (?:-a|--auth)": {_operand(1): _after(b":")},
    "lftp": {_spaced("-u"): _after(b",")},
    "smbclient|rpcclient": {_option("-U"): _after(b"%")},
    "sqlplus|expdp|impdp|sqlldr|rman target": {_operand(1): _before_host},
    "openssl": {_spaced("-pass(?:in|out|word)?"): _pass_phrase, _spaced("-[kK]"): _whole},
    "htpasswd -[a-zA-Z]*b[a-zA-Z]*|mosquitto_passwd -b": {_operand(2): _if_password, _operand(3): _whole},
    "rabbitmqctl (?:add_user|change_password|authenticate_user)|net user|wpa_passphrase|cf auth": {_operand(2): _whole},
    "mc (?:alias set|config host add)": {_operand(4): _whole},
    r"poetry config http-basic\S+": {_operand(2): _whole},
    r"poetry config pypi-token\S+|vault login|ngrok (?:config add-)?authtoken|cargo login|openssl passwd": {
        _operand(1): _if_password
    },
    "(?:secrets?|variable) (?:set|create)|create secret": {
        _spaced("-b|--body|--value"): _whole,
        _spaced("--from-literal"): _assigned_value,
    },
    "doctl|nuget push|consul|influx": {_spaced("-[tk]"): _if_password},
    "gem (?:push|yank|owner)": {_spaced("-k|--key"): _if_password},
    "isql": {_operand(3): _if_password},
    "db2 connect": {_spaced("using"): _whole},
    "pulumi config set|user-secrets set": {_operand(2): _if_password},
    "ConvertTo-SecureString": {_operand(1): _whole},
    "secretsmanager|put-parameter": {_spaced("--secret-string"): _if_password, _spaced("--value"): _if_password},
}

_READS_A_SECRET = (
    r"--(?:password|passwd|token)-stdin|--with-token|--passphrase-fd|--data-file[= ]-|sudo(?: -\w+)* -[a-z]*S|chpasswd"
    r"|\| *(?:sudo )?(?:smb|ht)?passwd |passwd --stdin"
    r"|secrets? (?:create|set|put)|\bkinit\b|cryptsetup|vault (?:login|kv put)|vercel env add"
)
_READER = Pattern(_READS_A_SECRET)
_PIPED = re.compile(
    rf"""(?s).*\b(?:echo|printf){_OPTIONS}(?:{_GAP}["']?%s(?:\\n)?["']?)?{_GAP}({_WORD}|[^\s|]++){_GAP}?"""
    rf"\|\s*+(?:\\\n|[^|\n])*+$".encode()
)
_PIPED_DOCUMENT = re.compile(rb"""<<-? ?["']?(\w+)["']? *\|""")
_REDIRECTED = re.compile(rb"""(?:[^\n<]|\\\n)*+(?:<<< *|<<-? ?["']?(\w+)["']?(?=\n))""")

_ENCODED = Pattern(
    r"""(?:echo -n|printf|echo) ["']?(?:[\w.@-]+:)?([^\s"'|]{6,200})["']? *\| *base64(?: -w ?0)?(?m:$|\))"""
)

_LOGS_IN = (
    r"auth ?= ?|auth: ?|BasicAuth|DigestAuth|[bB]asic_?[aA]uth|\.login|\.authenticate|NetworkCredential"
    r"|PlainCredentials|PasswordCredentials?|PasswordAuthentication|getConnection|mysqli?_connect|new (?:PDO|mysqli)"
)
_LOGIN_CALL = rf"(?:{_LOGS_IN})[(\[]"
_LOGIN = Pattern(_LOGIN_CALL)
_ARGUMENT = rb"""\s*+(?:"[^"\n]*+"|'[^'\n]*+'|[\w.$]++)\s*+,"""
_TAKES_HOST_FIRST = re.compile(rb"getConnection|mysql|PDO")


def _program_rule(program: str, places: dict[str, _Pick]) -> Rule:
    hint = rf"""(?:\b|\\[bfnrt]|\\u\w{{4}})(?:{program})(?:\.exe)?(?: +\S|\\*["'], *\\*["']|\\*["'],(?:\s|\\+[nr]))"""
    name = Pattern(rf"""\b((?:{program})(?:\.exe)?)(?: |["'],)""")
    leads = [(re.compile(lead.encode()), pick) for lead, pick in places.items()]

    def find(passage: Passage) -> Iterator[Span]:
        position = 0
        while match := passage.search(name, position):
            command = _COMMAND.match(passage.text, match.end(1))
            assert command
            start, position = command.span()
            for lead, pick in leads:
                yield from ((start + left, start + right) for left, right in _picked(command[0], lead, pick))

    return Rule(hint, find)


def _picked(command: bytes, lead: re.Pattern[bytes], pick: _Pick) -> Iterator[Span]:
    """The secret part of each word that follows `lead`."""
    position = 0
    while found := lead.search(command, position):
        start, end = _word_at(command, found.end())
        position = max(end, found.end(), position + 1)
        if default := default_at(command, start, Kind.PASSWORD):
            yield default
        elif part := pick(command[start : min(end, start + JUDGED)]):
            yield start + part[0], end if part[1] == JUDGED else start + part[1]


def _word_at(text: bytes, position: int) -> Span:
    """A shell word without its quotes, or `user:"password"` without the last."""
    if quoted := quoted_at(text, position):
        return quoted
    bare = _BARE_WORD.match(text, position)
    if not bare:
        return position, position
    quoted = quoted_at(text, bare.end()) if bare[0].endswith((b":", b"=", b"/")) else None
    return position, quoted[1] if quoted else position + len(bare[0].rstrip(b";"))


def _on_standard_input(passage: Passage) -> Iterator[Span]:
    """What is piped or redirected into a command that reads a secret."""
    position = 0
    while reader := passage.search(_READER, position):
        span = _input(passage.text, position, *reader.span())
        position = max(reader.end(), span[1] if span else 0)
        if span:
            yield span


def _input(text: bytes, earliest: int, start: int, end: int) -> Span | None:
    """The literal input of the command that has a sign of reading a secret from `start` to `end`."""
    if piped := _PIPED.match(text, max(start - 2000, earliest), start + 1):
        span = _given_word(text, piped.start(1))
        return span and (span[0], min(span[1], piped.end(1)))
    redirected = _REDIRECTED.match(text, end, end + JUDGED)
    if redirected and not redirected[1]:
        return _given_word(text, redirected.end())
    document = redirected or _PIPED_DOCUMENT.search(line_before(text, start + 1))
    line_end = text.find(b"\n", end, end + JUDGED)
    return here_document(text, line_end, document[1], Kind.PASSWORD) if document and line_end >= 0 else None


def _given_word(text: bytes, position: int) -> Span | None:
    start, end = _word_at(text, position)
    word = text[start : min(end, start + JUDGED)]
    return (start, end) if _whole(word) and b":$" not in word else None


def _encoded(passage: Passage) -> Iterator[Span]:
    """The password in `echo user:password | base64`, which makes a header or a Kubernetes Secret."""
    for match in passage.matches(_ENCODED):
        if values.looks_like_password(passage.text[slice(*match.span(1))]):
            yield match.span(1)


def _in_logins(passage: Passage) -> Iterator[Span]:
    """The password in a call that takes it after the user, as `auth=("me", "password")` does."""
    text = passage.text
    for call in passage.matches(_LOGIN):
        count = 2 if _TAKES_HOST_FIRST.search(text, *call.span()) else 1
        lead = re.compile(rb"(?:%b){%d}\s*+" % (_ARGUMENT, count)).match(text, call.end(), call.end() + JUDGED)
        quoted = quoted_at(text, lead.end(), lead.end() + JUDGED) if lead else None
        if quoted and values.is_quoted_secret(text[slice(*quoted)], Kind.PASSWORD):
            yield quoted


RULES = (
    *(_program_rule(program, places) for program, places in _PROGRAMS.items()),
    Rule(_READS_A_SECRET.replace(r"\b", ""), _on_standard_input),
    Rule(r"\| *base64", _encoded),
    Rule(_LOGIN_CALL, _in_logins),
)
