import json
import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kintail.archive.viewing.search import without_colours
from kintail.importer.lines import Line
from kintail.redaction.redactor import Redactor
from kintail.uploader.outgoing import Outgoing, prepare

REDACTOR = Redactor()
MIXED, HEX, UPPER = string.ascii_letters + string.digits, "0123456789abcdef", string.ascii_uppercase + "234567"


def made_up(length, alphabet=MIXED):
    return "".join(random.Random(length).choices(alphabet, k=length))


SECRETS = [
    ("AKIA{}", 16, UPPER),
    ("aws_secret_access_key = {}", 40, MIXED + "/+"),
    ("AIza{}", 35, MIXED),
    ("GOCSPX-{}", 28, MIXED),
    ("AccountName=x;AccountKey={}==;Suffix=y", 86, MIXED),
    ("dop_v1_{}", 64, HEX),
    ("ghp_{}", 36, MIXED),
    ("github_pat_{}", 82, MIXED),
    ("glpat-{}", 20, MIXED),
    ("npm_{}", 36, MIXED),
    ("//registry.example/:_authToken={}", 36, HEX),
    ("pypi-AgE{}", 70, MIXED),
    ("rubygems_{}", 48, HEX),
    ("dckr_pat_{}", 27, MIXED),
    ("xoxb-1234-{}", 24, MIXED),
    ("https://hooks.slack.com/services/T0/B0/{}", 24, MIXED),
    ("123456789:AA{}", 33, MIXED),
    ("abc8Q~{}", 34, MIXED),
    ("abcdefghijklmn.atlasv1.{}", 67, MIXED),
    ("Mabcdefghijklmnopqrstuvw.abcdef.{}", 38, MIXED),
    ("sk_live_{}", 24, MIXED),
    ("sk-ant-api03-{}", 95, MIXED + "-_"),
    ("sk-ant-oat01-{}", 95, MIXED),
    ("sk-proj-{}", 150, MIXED + "-_"),
    ("sk-{}", 48, MIXED),
    ("hf_{}", 34, string.ascii_letters),
    ("gsk_{}", 52, MIXED),
    ("eyJhbGciOiJub25lIn0.eyJ{}.sig", 40, MIXED),
    ("postgres://shop:{}@db/shop", 14, MIXED),
    ("redis://:{}@cache", 14, string.ascii_lowercase),
    ("Authorization: Basic {}", 24, MIXED),
    ("curl -H 'x: Bearer {}'", 40, MIXED),
    ("curl -u admin:{} x", 12, MIXED),
    ("Cookie: session={}; theme=dark", 32, HEX),
    ("https://x.example/?a=1&access_token={}&b=2", 32, HEX),
    ("export DB_PASSWORD={}", 12, string.ascii_lowercase),
    ("PGPASSWORD='{} and more' psql", 12, MIXED),
    ("password: {}", 12, string.ascii_lowercase),
    ('password = "{}!"', 12, string.ascii_letters),
    ('{{"client_secret": "{}"}}', 32, MIXED),
    ("- name: API_TOKEN\n  value: {}", 32, HEX),
    ('"SecretAccessKey": "+{}"', 39, MIXED),
    ("DB_PASSWORD_PROD={}", 16, MIXED),
    ("OPENAI_KEY={}", 32, HEX),
    ("SECRET_KEY=django-insecure-a(b,{}", 40, MIXED),
    ("Cookie: theme=dark; sessionid={}", 32, MIXED),
    ("https://{}@git.example/a/b", 40, HEX),
    ("postgres://me@corp.example:a/{}@db/shop", 14, MIXED),
    ("aws configure set aws_secret_access_key {}", 40, MIXED + "/+"),
    ("mysql -u root -p{} shop", 14, MIXED),
    ("CREATE USER a WITH PASSWORD '{}';", 14, MIXED),
    ("<password>{}</password>", 14, MIXED),
    ("\x1b[01;31m\x1b[KDB_PASSWORD\x1b[m\x1b[K={}", 16, MIXED),
    ("{0}\n{0}\n-----END " + "PRIVATE KEY-----", 64, MIXED),
    ("-----BEGIN RSA " + "PRIVATE KEY-----\n{0}\n{0}", 64, MIXED),
    ("1→-----BEGIN " + "PRIVATE KEY-----\n2→{0}\n3→{0}\n4→-----END PRIVATE KEY-----", 64, MIXED),
    ("a.pem:-----BEGIN " + "PRIVATE KEY-----\na.pem:{}\na.pem:-----END PRIVATE KEY-----", 64, MIXED),
]


@pytest.mark.parametrize(("template", "length", "alphabet"), SECRETS)
def test_secret_is_hidden_in_prose_and_in_nested_json(template, length, alphabet):
    secret = made_up(length, alphabet)
    for around in ("{}", "see ({}), then", "é\n{}\n", "\x1b[32m{}"):
        text = around.replace("{}", template.format(secret))
        for value in (text, json.dumps({"cmd": text})):
            sent = REDACTOR.json(json.dumps({"before": 1, "text": value, "after": "kept"}).encode())
            assert secret[:10].encode() not in sent
            assert secret[-10:].encode() not in sent
            assert (json.loads(sent)["before"], json.loads(sent)["after"]) == (1, "kept")


@pytest.mark.parametrize(
    "code",
    [
        'if api_key == "":\n    password = getpass()\n    token = lexer.next_token()',
        'password = input("Password: ")\nname = input("Name: ")',
        "def login(user: str, password: str, token: Optional[str] = None): ...",
        "connect(user=user, password=password, token=self.token, secret=client_secret)",
        "const token = await getToken(); let secret = config.secret;",
        "struct Login { password: Option<String>, token: Vec<u8> }",
        "$password = $this->password; token = base64UrlEncoded; second_pass=results",
        "TOKEN_URL=https://example.com/t0k3n\nGOOGLE_APPLICATION_CREDENTIALS=/home/me/key.json",
        "open http://localhost:3000?email=a@b.com",
        "interface Login { password: string; accessToken: string }",
        'API_KEY = os.environ["API_KEY"]\nSECRET_KEY=${SECRET_KEY}\nGH_TOKEN=$TOKEN',
        "token: ${{ secrets.GITHUB_TOKEN }}\npassword: <your password>",
        'headers["Authorization"] = f"Bearer {token}"',
        "Bearer authentication-scheme is explained at https://example.com:8080/a@b",
        'if pem.startswith("-----BEGIN ' + 'PRIVATE KEY-----"):\n    return load(pem)',
        '{"input_tokens": 123456789, "max_token": 100000, "credential": "key"}',
        "task-0123456789abcdefghijklmnop commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    ],
)
def test_ordinary_code_is_left_byte_for_byte(code):
    line = json.dumps({"text": code, "nested": json.dumps(code)}).encode()
    assert REDACTOR.json(line) == line


def test_text_that_comes_again_is_masked_in_its_new_place():
    text = f"deploy\nwith ghp_{made_up(36)} today"
    for record in ({"a": text}, {"before": "é", "b": text, "c": json.dumps({"d": text})}):
        masked = json.dumps(record).replace(text.split()[2], "[REDACTED]")
        assert REDACTOR.json(json.dumps(record).encode()).decode() == masked


@given(st.text(st.sampled_from('a/\\"\n\b\f\x1b\x7fué☕😀'), max_size=12), st.booleans(), st.booleans())
def test_secret_is_found_in_its_place_however_the_text_before_it_is_escaped(before, ascii_only, slashes):
    line = json.dumps({"a": before, "b": f"{before} ghp_{made_up(36)} {before}"}, ensure_ascii=ascii_only)
    sent = REDACTOR.json((line.replace("/", "\\/") if slashes else line).encode())
    assert json.loads(sent) == {"a": before, "b": f"{before} [REDACTED] {before}"}


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("marked", [(0, 4), (2, 9), (30, 33), (39, 40)])
def test_colours_inside_a_secret_do_not_save_any_of_it(marked, nested):
    redactor, (start, end) = Redactor(["ACME-[0-9A-Za-z]{35}"]), marked
    for secret in (f"ghp_{made_up(36)}", f"ACME-{made_up(35)}"):
        coloured = f"{secret[:start]}\x1b[01;31m\x1b[K{secret[start:end]}\x1b[m\x1b[K{secret[end:]}"
        text = f"\x1b[35mé.env\x1b[m: {coloured} stays"
        line = json.dumps({"output": json.dumps(text) if nested else text}).encode()
        sent = prepare(Line(0, len(line), 0, line, True), redactor)
        output = json.loads(sent.text)["output"]
        output = json.loads(output) if nested else output
        assert output.startswith("\x1b[35mé.env\x1b[m: ")
        assert without_colours(output) == "é.env: [REDACTED] stays"


def test_only_the_string_with_the_secret_is_rewritten():
    line = b'{ "n": 1e2, "big": 123456789012345678901234567890, "e": "\\u00e9\\/", "password": "%b" }'
    assert REDACTOR.json(line % made_up(12).encode()) == line % b"[REDACTED]"


def test_value_under_a_secret_key_is_hidden_whole_even_with_a_quote_in_it():
    assert json.loads(REDACTOR.json(json.dumps({"password": 'ab12"cd34'}).encode())) == {"password": "[REDACTED]"}


def test_escapes_duplicate_keys_and_keys_hide_nothing():
    secret = made_up(36)
    line = f'{{"a":"\\u0067hp_{secret}","a":"later","ghp_{secret}":"\\ud83d"}}'.encode()
    assert REDACTOR.json(line) == b'{"a":"[REDACTED]","a":"later","[REDACTED]":"\\ud83d"}'


def test_private_key_spread_over_a_json_array_is_hidden():
    rows = [
        "+-----BEGIN " + "PRIVATE KEY-----",
        f"+{made_up(64)}",
        f"+{made_up(63)}",
        "+Zm9v",
        "+-----END PRIVATE KEY-----",
    ]
    sent = json.loads(REDACTOR.json(json.dumps({"lines": rows, "uuid": "kept"}).encode()))
    assert (sent["lines"][1:4], sent["uuid"]) == (["[REDACTED]"] * 3, "kept")


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("acme-[0-9]+", "[REDACTED] é"), ("^acme.*", "[REDACTED]"), ("é$", "acme-42 [REDACTED]"), ("z*", "acme-42 é")],
)
def test_own_patterns_apply_to_each_string(pattern, expected):
    sent = Redactor([pattern]).json(json.dumps({"a": "acme-42 é", "b": "kept"}).encode())
    assert json.loads(sent) == {"a": expected, "b": "kept"}


@given(st.lists(st.text(max_size=20), min_size=3, max_size=3), st.booleans())
def test_any_surrounding_text_survives_and_the_secret_does_not(texts, ascii_only):
    document = {"first": texts[0], "second": f"{texts[1]} ghp_{made_up(36)} {texts[2]}"}
    sent = REDACTOR.json(json.dumps(document, ensure_ascii=ascii_only).encode())
    assert json.loads(sent) == document | {"second": f"{texts[1]} [REDACTED] {texts[2]}"}


def outgoing(content, redactor=REDACTOR, **options):
    return prepare(Line(0, len(content), len(content), content, True), redactor, **options)


def test_line_that_cannot_be_scanned_does_not_leave():
    class Exhausted(Redactor):
        def json(self, document):
            raise MemoryError

    sent = outgoing(b'{"text":"private"}', Exhausted())
    assert (sent.form, b"private" in sent.text) == ("placeholder", False)


def test_salvaged_and_cut_lines_are_redacted_first():
    record = json.dumps({"text": f"ghp_{made_up(36)} " * 400}).encode()
    for sent, form in ((outgoing(b"\0" + record), "placeholder"), (outgoing(record, limit=500), "cut")):
        assert (sent.form, b"ghp_" in sent.text, b"[REDACTED]" in sent.text) == (form, False, True)


@pytest.mark.parametrize(
    ("content", "sent"),
    [
        (b'{"a": "\\ud83d"}', b'{"a": "\\ud83d"}'),
        (b'\xef\xbb\xbf{"a": "\xff"}', '{"a": "\ufffd"}'.encode()),
        (b'{"a": NaN}', b'{"a":null}'),
    ],
)
def test_readable_line_is_changed_only_as_far_as_json_demands(content, sent):
    assert outgoing(content) == Outgoing(sent, "whole")
