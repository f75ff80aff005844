import base64
import hashlib
import os
import random
import re
import resource
import string
import subprocess
import tracemalloc
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from harness import COMMAND
from kintail.archive import Archive
from kintail.redaction.redactor import Redactor
from kintail.views.conversation import html, markdown
from kintail.views.conversation.parts import Conversation
from kintail.views.pricing.prices import Prices
from kintail.views.sanitizer import Sanitizer
from kintail.views.usage import family_costs
from transcripts import BOTH, ClaudeSession, CodexThread, line_of, lineage

FORMS = ("md", "html")
MARKUP = (
    '</title></summary></code></pre><script>alert(1)</script><img src=x onerror="alert(1)"> \x1b]0;x\x07\u202e\n'
    "![logo](https://example.com/a.png) [go](javascript:alert(1)) [up](/out) [far](//example.com)\n"
    '[ok](https://example.com/"onclick="x)\n\n# Heading\n\n| a |\n|--:|\n| 1 |\n\n'
    '```"><script>\nx\n```\n\n```html\n<script>\n```\n````\n~~~\r<iframe src=x></iframe>'
)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text, self.open, self.deepest, self.above = [], "", [], 0, {}
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "details":
            self.open.append(dict(attributes)["class"])
            self.deepest = max(self.deepest, len(self.open))

    def handle_endtag(self, tag):
        if tag == "details":
            self.open.pop()

    def handle_data(self, data):
        self.text += data
        self.above[data.strip()] = list(self.open)


def token():
    return "ghp_" + "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=36))


@pytest.fixture
def hostile(machine, home):
    root = ClaudeSession(home, cwd=f"/{MARKUP}").ask(MARKUP)
    root.append(line_of({"type": "custom-title", "customTitle": MARKUP}))
    root.result(root.use(MARKUP, command=MARKUP, **{MARKUP: [MARKUP]}), MARKUP)
    ClaudeSession(home, root, sidecar=None).ask(MARKUP).answer(MARKUP)
    root.answer(MARKUP)
    machine.capture()
    return root


def test_markup_in_a_transcript_stays_text_in_the_page(machine, hostile):
    text = machine.out("export", hostile.id, "--format", "html", "--tree")
    page = Page(text)
    assert not {tag for tag, _ in page.tags} & {"script", "img", "iframe", "link"}
    assert [tag for tag, _ in page.tags].count("h1") == 1
    allowed = {"class", "id", "href", "title", "rel", "open", "datetime", "aria-label", "lang"}
    assert {name for tag, given in page.tags if tag != "meta" for name in given} <= allowed
    assert {given["href"][:2] for _, given in page.tags if "href" in given} == {"#s", "ht"}
    assert "<script>alert(1)</script>" in page.text
    assert not re.search("[\x1b\x07\r\u202e]", text)
    (policy,) = (given["content"] for _, given in page.tags if given.get("http-equiv") == "Content-Security-Policy")
    digest = base64.b64encode(hashlib.sha256(re.search("<style>(.*?)</style>", text, re.DOTALL)[1].encode()).digest())
    assert policy.startswith(f"default-src 'none'; style-src 'sha256-{digest.decode()}';")


def test_markup_in_a_transcript_stays_text_in_markdown(machine, hostile):
    text = machine.out("export", hostile.id, "--format", "md", "--tree")
    page = Page(MarkdownIt("commonmark", {"html": True}).enable("table").render(text))
    own = {"h1", "h2", "ul", "li", "p", "strong", "em", "pre", "code", "blockquote", "hr"}
    assert {tag for tag, _ in page.tags} == own
    assert [tag for tag, _ in page.tags].count("pre") == len(machine.messages(hostile.id)) + 2


def test_prose_is_rendered_and_the_rest_is_folded(machine, home):
    origin = ClaudeSession(home).ask("Old question")
    fork = origin.answer().fork(marked=False).ask("New question").work("printed")
    fork.answer(">" * 200 + " buried").answer("**Bold**\n\n```python\nimport os\n```")
    machine.capture()
    text = machine.out("export", fork.id, "--format", "html")
    assert "<strong>Bold</strong>" in text
    assert "buried" in text
    assert '<span class="kn">import</span>' in text
    above = Page(text).above
    assert [above[said] for said in ("Old question", "New question", "printed")] == [
        ["inherited"],
        [],
        ["step tool_call"],
    ]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("writer", BOTH)
def test_tree_nests_each_child_at_its_call_and_the_others_after(machine, home, writer, form):
    root = writer(home).ask().work("step-1")
    child = writer(home, root).ask().work("step-2")
    writer(home, child).ask().answer("step-3")
    child.answer("step-4")
    root.answer("step-5")
    kept = root.path.read_bytes()
    writer(home, root).ask().answer("step-6")
    root.path.write_bytes(kept)
    machine.capture()

    def steps(*words):
        return "".join(dict.fromkeys(re.findall(r"step-(\d)", machine.out("export", *words, "--format", form))))

    assert [steps(root.id, "--tree"), steps(child.id, "--tree")] == ["123456", "234"]
    assert steps(root.id) == "1456"  # A card has only the child's answer.
    if form == "html":
        assert Page(machine.out("export", root.id, "--format", form, "--tree")).above["step-3"] == ["child", "child"]


def test_chain_deeper_than_the_stack_is_exported_whole(machine, home):
    root = last = CodexThread(home)
    for _ in range(1010):
        last = CodexThread(home, last)
    last.message("assistant", "The bottom")
    machine.capture()
    page = Page(machine.out("export", root.id, "--format", "html", "--tree"))
    assert ("The bottom" in page.text, page.open) == (True, [])
    assert page.deepest < 10
    assert "The bottom" in MarkdownIt().render(machine.out("export", root.id, "--format", "md", "--tree"))


@pytest.mark.parametrize("form", FORMS)
def test_secrets_are_redacted_before_anything_is_cut(machine, home, form):
    secret = token()
    machine.configure("[upload]\nredact = ['project nightjar']")
    root = ClaudeSession(home, cwd=f"/{secret}").ask("word " * 22 + "project nightjar is the plan")
    root.result(root.shell(f"{'x' * 145} {secret}"), f"\x1b[31m{secret[:4]}\x1b[0m{secret[4:]}")
    ClaudeSession(home, root, sidecar=None).ask(f"Use {secret}").answer(secret)
    machine.capture()
    text = machine.out("export", root.id, "--format", form, "--tree")
    assert "REDACTED" in text
    assert [leak for leak in (secret[4:10], "project", "nightjar") if leak in text] == []
    assert secret in machine.out("export", root.id, "--format", form, "--no-redact")


def test_output_is_for_its_owner_and_never_half_written(machine, home):
    root = ClaudeSession(home).ask()
    for _ in range(40):
        root.work("long " * 2000)
    machine.capture()
    (folder := home / "out").mkdir()
    (target := folder / "page.html").write_text("before")

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    words = [COMMAND, "export", root.id, "--output", target]
    failed = subprocess.run(words, preexec_fn=fill_the_disk, capture_output=True, check=False)
    assert (failed.returncode, b"page.html cannot be written" in failed.stderr) == (1, True)
    assert (os.listdir(folder), target.read_text()) == (["page.html"], "before")
    assert machine.out(*words[1:]) == ""
    assert target.read_text() == machine.out("export", root.id, "--format", "html")
    assert target.stat().st_mode & 0o777 == 0o600
    assert "absent" in machine.error("export", root.id, "--output", folder / "absent/page.md")


def test_output_follows_a_link_and_does_not_replace_a_pipe(machine, home):
    root, *_ = lineage(CodexThread, home)
    machine.capture()
    (home / "link").symlink_to(home / "real")
    os.mkfifo(home / "pipe")
    with os.fdopen(os.open(home / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        for name in ("link", "pipe"):
            machine.run("export", root.id, "--format", "raw", "--output", home / name)
        assert (home / "real").read_bytes() == pipe.read() == root.path.read_bytes()


@pytest.mark.parametrize("render", [html.page, markdown.document])
def test_memory_does_not_grow_with_the_session(machine, home, render):
    root = ClaudeSession(home).ask()
    for number in range(200):
        root.work(f"line {number}\n" * 10_000)
    machine.capture()
    with Archive() as archive, archive.reading():
        (session,) = archive.listing.starting_with(root.id)
        costs = family_costs(archive, Prices({}), [session.root])
        pieces = render(Conversation(archive, session, Sanitizer(Redactor()), costs, tree=True))
        tracemalloc.start()
        written = sum(map(len, pieces))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < written / 3
