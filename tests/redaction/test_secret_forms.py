"""Secrets in the forms of real files and commands, however a tool prints them."""

import json
import random
import re
import string
from pathlib import Path

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from kintail.redaction.redactor import Redactor
from kintail.views.conversation.prose import prose

REDACTOR = Redactor()
FORMS = (Path(__file__).parent / "secret_forms.txt").read_text().removesuffix("\n").split("\n====\n")[1:]
FORMS += [
    "-----BEGIN " + "PRIVATE KEY-----\n@@@@@@@@\n@@@@@@@@\n-----END PRIVATE KEY-----",
    "@@@@@@@@\n@@@@@@@@\nQw4e==\n-----END RSA " + "PRIVATE KEY-----",
]
ORDINARY = (Path(__file__).parent / "ordinary_forms.txt").read_text().removesuffix("\n").split("\n====\n")[1:]

# What each tool puts before line `n`. `hit` picks the lines that grep matched, or a diff changed.
MARGINS = {
    "cat": lambda n, hit: "",
    "cat -n": lambda n, hit: f"{n:6}\t",
    "tab": lambda n, hit: f"{n}\t",
    "arrow": lambda n, hit: f"{n:6}→",
    "bar": lambda n, hit: f"{n:05}| ",
    "spaced bar": lambda n, hit: f"{n:3} | ",
    "colon": lambda n, hit: f"{n}: ",
    "L": lambda n, hit: f"L{n}: ",
    "dot": lambda n, hit: f"{n}. ",
    "nl -s": lambda n, hit: f"{n:4}  ",
    "bat": lambda n, hit: f"{n:4}   │ ",
    "added": lambda n, hit: "+",
    "removed": lambda n, hit: "-",
    "changed": lambda n, hit: "+" if hit else " ",
    "plain diff": lambda n, hit: "< ",
    "grep -n": lambda n, hit: f"{n}{'-:'[hit]}",
    "grep -H": lambda n, hit: f"deploy/my-app.yaml{'-:'[hit]}",
    "grep -Hn": lambda n, hit: f"./v-2-old/.env.local{'-:'[hit]}{n}{'-:'[hit]}",
    "grep -Hn, no extension": lambda n, hit: f"conf/settings{'-:'[hit]}{n}{'-:'[hit]}",
    "rg --vimgrep": lambda n, hit: f"src/a.py:{n}:7:",
    "coloured grep": lambda n, hit: f"\x1b[35m\x1b[Ka.yml\x1b[m\x1b[K\x1b[36m:\x1b[m\x1b[32m{n}\x1b[m\x1b[36m:\x1b[m",
    "blame": lambda n, hit: f"{'^1a2b3c4' if hit else '9f8e7d6c'} (A Name 2026-01-02 03:04:05 +0100 {n:3}) ",
    "quotation": lambda n, hit: "> ",
    "compose": lambda n, hit: "db-1  | ",
}
WRAPPINGS = {
    "none": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n") + "\r\n",
    "colours": lambda text: (
        "\n".join(f"\x1b[32m{line[:9]}\x1b[1m{line[9:]}\x1b[0m" for line in text.split("\n"))
        if "\x1b" not in text
        else text
    ),
    "fence": lambda text: f"Here it is:\n\n```\n{text}\n```\n",
    "json": lambda text: json.dumps({"output": text, "exit": 0}),
    "json twice": lambda text: json.dumps({"result": json.dumps({"output": text})}, indent=2),
    "cut json": lambda text: json.dumps(text + "\n")[1:-1],
    "repr": lambda text: repr({"output": text + "\n"}),
    "lines": lambda text: json.dumps({"lines": text.split("\n")}),
}


def filled(form, chance, *, typed=False):
    """The form with made-up secrets, and those secrets."""
    first, *parts = form.split("@@")
    secrets = ["".join(chance.choices(string.ascii_letters + string.digits, k=11)) + "4xQ" for _ in parts]
    if typed:
        secrets = [
            chance.choice(("Winter{}!", "otter{}", "Blue-Otter-{}")).format(chance.randrange(100, 999)) for _ in parts
        ]
    return first + "".join(secret + part for secret, part in zip(secrets, parts, strict=True)), secrets


def printed(text, margin, chance):
    lines = enumerate(text.split("\n"), chance.choice((1, 8, 98)))
    return "\n".join(MARGINS[margin](n, chance.random() < 0.5) + line for n, line in lines)


def leaks(text, secrets):
    line = json.dumps({"before": 1, "text": text, "after": "kept"}).encode()
    sent = json.loads(REDACTOR.json(line))
    assert sent["after"] == "kept"
    return any(secret[:7] in sent["text"] or secret[-7:] in sent["text"] for secret in secrets)


def test_every_form_is_hidden():
    chance = random.Random(1)
    assert [form for form in FORMS for _ in range(3) if leaks(*filled(form, chance))] == []


@pytest.mark.parametrize("margin", MARGINS)
def test_no_way_of_printing_a_file_reveals_a_secret_that_cat_hides(margin):
    chance, revealed = random.Random(margin), []
    for form in FORMS:
        text, secrets = filled(form, chance, typed=chance.random() < 0.4)
        text = chance.choice(("", "# settings\n", "a: 1\n\n")) + text + chance.choice(("", "\n", "\nlast: 1"))
        shown = printed(text, margin, chance)
        if chance.random() < 0.25:  # A quoted listing, or the listing of a patch.
            shown = printed(shown, chance.choice(("quotation", "cat -n", "arrow", "added")), chance)
        shown = WRAPPINGS[chance.choice(list(WRAPPINGS))](shown)
        if leaks(shown, secrets) and not leaks(text, secrets):
            revealed.append(shown)
    assert revealed == []


@pytest.mark.parametrize("margin", ["cat", "cat -n", "changed", "grep -Hn"])
def test_ordinary_text_is_left_byte_for_byte(margin):
    chance = random.Random(margin)
    texts = [printed(text, margin, chance) for text in ORDINARY]
    texts += map(WRAPPINGS["json"], texts[:])
    assert [sent for text in texts if (sent := REDACTOR.text(text)) != text] == []


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("password: correct horse battery staple\nuser: a", "password: [REDACTED]\nuser: a"),
        ("DB_PASSWORD=open sesame # rotated", "DB_PASSWORD=[REDACTED] # rotated"),
        ("PGPASSWORD=swordfish psql -h db", "PGPASSWORD=[REDACTED] psql -h db"),
        ("JWT_SECRET=supersecret", "JWT_SECRET=[REDACTED]"),
        ("[client]\npassword = swordfish", "[client]\npassword = [REDACTED]"),
        ("user = app\npassword = swordfish", "user = app\npassword = [REDACTED]"),
        ("ENV DB_PASSWORD swordfish", "ENV DB_PASSWORD [REDACTED]"),
        ("SIM_PIN=4821", "SIM_PIN=[REDACTED]"),
        ("[smtp.example]:587 ann:otter123", "[smtp.example]:587 ann:[REDACTED]"),
        ("password: Summer(2026)", "password: [REDACTED]"),
        ("password: p@ss;w0rd,(x", "password: [REDACTED]"),
        ("pass: 'swordfish'", "pass: '[REDACTED]'"),
        ("Uid=sa;Pwd=open sesame;Port=1", "Uid=sa;Pwd=[REDACTED];Port=1"),
        ("{user: a, password: hunter22, port: 1}", "{user: a, password: [REDACTED], port: 1}"),
        ("user,password,role\nbob,swordfish,admin", "user,password,role\nbob,[REDACTED],admin"),
        (
            "     7\tpassword: |\n     8\t  swordfish\n     9\ta: 1",
            "     7\tpassword: |\n     8\t  [REDACTED]\n     9\ta: 1",
        ),
        (
            "   - name: DB_PASSWORD\n-    value: old-one1\n+    value: new-one2\n   - value: kept-one3",
            "   - name: DB_PASSWORD\n-    value: [REDACTED]\n+    value: [REDACTED]\n   - value: kept-one3",
        ),
    ],
)
def test_typed_password_is_hidden_to_its_end_and_no_further(text, sent):
    assert REDACTOR.text(text) == sent
    assert REDACTOR.text(sent) == sent


@pytest.mark.parametrize("name", ["AUTH_KEY", "LOGGED_IN_KEY", "NONCE_SALT"])
def test_salt_of_any_printable_characters_is_hidden(name):
    chance, characters = random.Random(name), string.ascii_letters + string.digits + "!@#$%^&*()-_ []{}<>~`+=,.;:/?|"
    salts = ["".join(chance.choices(characters, k=64)) for _ in range(50)]
    assert [salt for salt in salts if leaks(f"define( '{name}',   '{salt}' );", [salt])] == []


@pytest.mark.parametrize("split", ["ghp\\_{}", "ghp&#95;{}", "ghp&lowbar;{}", "g**hp_**{}", "ghp_`{}`", "ghp_\u200b{}"])
def test_token_split_by_markup_is_hidden(split):
    text, secrets = filled(split.format("@@@@@@"), random.Random(2))
    assert not leaks(f"It is {text}.", secrets)


@pytest.mark.parametrize("split", ["[ghp](https://x.example)_{}", "**g**_h_`p`\\_{}", "ghp&UnderBar;{}"])
def test_page_does_not_put_a_token_together_again(split):
    text, secrets = filled(split.format("@@@@"), random.Random(3))
    token = "ghp_" + "".join(secrets)
    assert token in re.sub("<[^>]*>", "", prose(text))
    assert secrets[0] not in prose(REDACTOR.text(text), REDACTOR.text)


def test_page_keeps_its_formatting_around_a_hidden_secret():
    assert "<strong>Done</strong>" in prose(REDACTOR.text("**Done**. Set `DB_PASSWORD=otter123`."), REDACTOR.text)


PIECES = [*"\"'\\\n\t ,:=|{}[]é😀", "\\n", '\\"', "\x1b[1m", "1→", "+", "password", "value", "Winter123!", "mysql -p"]


@seed(1)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), min_size=3, max_size=3), st.booleans())
def test_redacted_document_is_json_of_the_same_shape(texts, ascii_only):
    line = json.dumps({"password": texts[0], "lines": texts[1:], "count": 1}, ensure_ascii=ascii_only).encode()
    sent = json.loads(REDACTOR.json(line))
    assert (list(sent), len(sent["lines"]), sent["count"]) == (["password", "lines", "count"], 2, 1)


@pytest.mark.parametrize(
    "fields", [{"DB_PASSWORD=otter123": 1}, {"db:5432:shop:app:otter123": 1}, {"a": ["b", "password", "c"]}]
)
def test_ids_after_a_telling_key_or_list_stay_whole(fields):
    call = filled("call_@@@@", random.Random(4))[0]
    line = json.dumps({"pad": "x" * 300, **fields, "id": call}, separators=(",", ":")).encode()
    sent = REDACTOR.json(line)
    assert (json.loads(sent)["id"], b"otter123" in sent) == (call, False)
