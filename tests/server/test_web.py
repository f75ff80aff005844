"""The web pages over HTTP: who gets in, what they see, and that transcript text stays text."""

import html
import re
import stat
from contextlib import closing
from html.parser import HTMLParser
from urllib.parse import urlencode

import httpx2
import pytest

from harness import eventually
from kintail.archive import Archive
from kintail.model import clock, places
from kintail.model.system import locks
from kintail.server.web.opening import one_time_link
from kintail.views.axis import Axis
from serving import Served
from transcripts import ClaudeSession, CodexThread, line_of, lineage

both_engines = pytest.mark.both_engines


class Visitor:
    def __init__(self, served):
        self.served, self.cookie = served, ""
        self.client = httpx2.Client(verify=False, trust_env=False, timeout=60)

    def request(self, method, path, headers=None, **options):
        self.client.cookies.clear()
        sent = {"Cookie": self.cookie} | (headers or {})
        response = self.client.request(method, self.served.url + path, headers=sent, **options)
        self.cookie = response.headers.get("set-cookie", self.cookie).partition(";")[0]
        return response

    def get(self, path, headers=None, **query):
        return self.request("GET", f"{path}?{urlencode(query)}" if query else path, headers)

    def page(self, path, **query):
        response = self.get(path, **query)
        assert response.status_code == 200
        return response.text

    def post(self, path, headers=None, **form):
        return self.request("POST", path, {"Origin": self.served.url} if headers is None else headers, data=form)

    def sign_in(self, user=""):
        answer = self.post("/enter", token=self.served.token(user)) if user else self.get(one_time_link(""))
        assert answer.status_code == 303
        return self


@pytest.fixture
def visitor(machine, schemas):
    with Served(machine.folder, schemas, "--name", "kintail.test", home=machine.home) as served:
        made = Visitor(served)
        with closing(made.client):
            yield made


def share(machine, *writers):
    names = ", ".join(f"'{writer.id}'" for writer in writers)
    machine.sql(f"UPDATE sessions SET visibility = 'team' WHERE owner = 'ann' AND name IN ({names})")


def numbers(page):
    return [int(number) for number in re.findall(r' id="m(\d+)"', page)]


def links(page, path):
    return [html.unescape(found) for found in re.findall(rf'href="({path}\?[^"#]*)', page)]


@both_engines
def test_link_works_once_and_signing_out_ends_the_cookie_for_good(machine, home, visitor):
    thread = CodexThread(home).turn()
    machine.capture()
    for path in ("/", "/family", "/session", "/message", "/usage", "/jump", "/export"):
        refused = visitor.get(path, id=thread.id)
        assert (refused.status_code, "Tidy" in refused.text) == (401, False)
    link, late = one_time_link(""), one_time_link("")
    entered = visitor.get(link)
    assert {"httponly", "samesite=lax"} <= set(entered.headers["set-cookie"].lower().split("; "))
    assert "Tidy the app." in visitor.page("/")
    kept, (name, _, secret) = visitor.cookie, visitor.cookie.partition("=")
    assert not re.search(f"{secret}|{late.partition('=')[2]}", str(machine.sql("SELECT * FROM signins")))
    assert visitor.post("/leave").status_code == 303
    for visitor.cookie in (kept, f"{name}={late.partition('=')[2]}"):
        assert visitor.get("/").status_code == 401
    assert visitor.get(link).status_code == 401
    visitor.sign_in()
    machine.sql(f"UPDATE signins SET expires_at = {clock.now()}")
    assert [visitor.get(path).status_code for path in ("/", late)] == [401, 401]


@both_engines
def test_token_signs_in_on_every_server_until_revoked_unless_it_is_write_only(machine, schemas, visitor):
    for token in (visitor.served.token("ci", write_only=True), "ktl_unknown", "", "\0" * 20_000):
        assert (visitor.post("/enter", token=token).status_code, visitor.cookie) == (401, "")
    token = visitor.served.token("ann")
    for then, goes in (("/usage?in=tokens", "/usage?in=tokens"), ("//example.test", "/"), ("/\\example.test", "/")):
        assert visitor.post("/enter", token=token, then=then).headers["location"] == goes
    with Served(machine.folder, schemas, home=machine.home) as other:
        headers = {"Cookie": visitor.cookie, "Host": f"localhost:{visitor.served.port}"}
        assert other.request("GET", "/", headers=headers).status_code == 200
    with Archive() as archive, archive.writing():
        archive.tokens.revoke(archive.tokens.valid(token).id)
    assert visitor.get("/").status_code == 401


def test_foreign_hosts_and_origins_are_refused_and_bad_addresses_explained(visitor):
    visitor.sign_in()
    hosts = {"kintail.test": 200, "[::1]:80": 200, "LOCALHOST": 200, "example.test": 421, "localhost.example.test": 421}
    assert {host: visitor.get("/static/web.css", {"Host": host}).status_code for host in hosts} == hosts
    for headers in ({}, {"Origin": "http://127.0.0.1"}, {"Origin": "null", "Sec-Fetch-Site": "same-site"}):
        assert [visitor.post(path, headers).status_code for path in ("/enter", "/leave")] == [403, 403]
    answers = {"/": 200, "/usage": 200, "/?q=%22%00*": 200, "/?q=a%00&page=999999999": 200, "/session?id=%00": 404}
    answers |= {"/?page=0": 400, "/?state=x": 400, "/usage?since=x": 400, "/?since=0001-01-01": 400, "/static/x": 404}
    for path, status in answers.items():
        response = visitor.get(path)
        assert (path, response.status_code) == (path, status)
        assert (response.headers["cache-control"], response.headers["referrer-policy"]) == ("no-store", "no-referrer")
        assert re.match("default-src 'none';(?!.*unsafe)", response.headers["content-security-policy"])


def test_cookie_is_secure_under_tls(machine):
    with Served(machine.folder, None, "--behind-tls-proxy", "--name", "kintail.test", home=machine.home) as served:
        form = {"token": served.token("ann")}
        plain, secure = (
            served.request("POST", "/enter", headers={"Host": "kintail.test", "Origin": origin}, data=form)
            for origin in ("http://kintail.test", "https://kintail.test")
        )
    assert plain.status_code == 403
    assert re.fullmatch("__Host-kintail=.*; Secure", secure.headers["set-cookie"])


def test_open_hands_the_browser_a_private_file_and_never_the_link(machine):
    browser, given = machine.folder / "browser", machine.folder / "given"
    browser.write_text(f'#!/bin/sh\necho "$@" >"{given}"\n')
    browser.chmod(0o700)
    served = Served(machine.folder, None, "--open", home=machine.home)
    served.environment["BROWSER"] = str(browser)
    with served:
        file = places.data_folder() / "open.html"
        assert eventually(lambda: given.exists() and given.read_text()) == file.as_uri() + "\n"
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        (link,) = links(file.read_text(), f"{served.url}/enter")
        assert served.request("GET", link.removeprefix(served.url)).status_code == 303


@both_engines
@pytest.mark.parametrize("viewer", ["bob", ""])
def test_anothers_private_sessions_change_no_byte_of_any_page(machine, home, visitor, viewer):
    shared = ClaudeSession(home).ask()
    machine.capture("ann")
    share(machine, shared)
    visitor.sign_in(viewer)

    def everything():
        paths = ["/", "/usage", "/?q=tidy", "/?q=confidential", "/?vendor=codex", "/?project=/hidden", "/?user=eve"]
        paths += ["/?q=a1b2c3d", "/?q=hidden&kind=session", "/?sort=cost", "/usage?format=csv&by=tree&by=user"]
        for name in (shared.id, "a1b2c3d", "hidden"):
            paths += [
                f"/{page}?id={name}&user={user}"
                for page in ("family", "session", "message")
                for user in ("ann", "eve", "")
            ]
        return {path: (response.status_code, response.text) for path in paths for response in [visitor.get(path)]}

    shared.result(call := shared.use("Agent", prompt="Go."), "Started.")
    machine.capture("ann")
    before = everything()
    assert [status for status, _ in before.values()].count(200) == 14
    elsewhere = ClaudeSession(machine.folder / "elsewhere", name=shared.id)
    child = ClaudeSession(home, elsewhere, name="a1b2c3d", sidecar=None).ask("Tidy, confidential.").work()
    child.path.with_suffix(".meta.json").write_text(f'{{"toolUseId": "{call}"}}')
    CodexThread(home, cwd="/hidden", age=0, id="hidden").ask("Tidy, confidential.").work()
    for owner in ("ann", "eve"):
        assert machine.capture(owner)["a1b2c3d"]["parent"] == shared.id
    assert everything() == before


@both_engines
def test_private_ancestors_are_blanks_and_their_ids_appear_nowhere(machine, home, visitor):
    root, child, grandchild = lineage(ClaudeSession, home)
    origin = CodexThread(home).turn()
    fork = CodexThread(home, origin=origin).turn()
    machine.capture("ann")
    share(machine, grandchild, fork)

    def pages():
        about = [
            visitor.page(path, id=w.id, user="ann") for path in ("/session", "/family") for w in (grandchild, fork)
        ]
        about += [visitor.page("/export", id=w.id, user="ann", format="md", family=1) for w in (grandchild, fork)]
        return "".join([*about, visitor.page("/"), visitor.page("/", q="tidy"), visitor.page("/usage")])

    secrets = [root.id, child.id, origin.id, str(grandchild.path)]
    visitor.sign_in("ann")
    assert [secret for secret in secrets if secret in pages()] == secrets
    visitor.sign_in("bob")
    assert [secret for secret in secrets if secret in pages()] == []
    assert visitor.page("/family", id=grandchild.id, user="ann").count(">(private)<") == 2
    assert (
        visitor.page("/export", id=grandchild.id, user="ann", format="html", family=1).count('class="said user"') == 1
    )
    share(machine, root)
    assert visitor.page("/session", id=root.id, user="ann").count(">(private)<") == 1
    assert child.id not in pages()


@both_engines
def test_two_users_with_one_id_each_read_their_own(machine, home, visitor):
    thread = CodexThread(home).turn("For both.")
    machine.capture("bob")
    thread.turn("For Ann.")
    machine.capture("ann")
    share(machine, thread)
    visitor.sign_in("bob")
    assert ["For Ann." in visitor.page(link) for link in sorted(links(visitor.page("/"), "/session"))] == [True, False]


@both_engines
def test_uploaded_family_is_drawn_for_the_team_with_its_calls_and_its_machine(machine, home, schemas):
    root, child, grandchild = lineage(ClaudeSession, home)
    with Served(machine.folder, schemas) as served, closing((bob := Visitor(served)).client):
        served.connect("ann", "team")
        assert machine.deliver() is None
        (family,) = links(bob.sign_in("bob").page("/"), "/family")
        assert bob.page(family).count('<g class="arrow">') == 2
        page = bob.page("/session", id=grandchild.id, user="ann")
        assert [f"/session?id={w.id}&user=ann&at=2" in links(page, "/session") for w in (root, child)] == [True, True]
        assert "<dt>Machine</dt>" in page
        assert "No daemon" not in page
        own = bob.sign_in("ann").page("/session", id=grandchild.id, user="ann")
        assert ["<code>" in re.search("<details class=.why.*?</details>", p, re.DOTALL)[0] for p in (page, own)] == [
            False,
            True,
        ]


class Elements(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = set()
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.found |= {tag, *(name for name, _ in attrs), *(value for name, value in attrs if name == "src")}


@both_engines
def test_ids_and_text_with_any_character_stay_text_on_every_page(machine, home, visitor):
    odd = "../\"'><blink onblur=x>&amp;#?%2F é{{7*7}}"
    root = CodexThread(home, id="placeholder", cwd=f"/{odd}").ask(f"{odd} ![x](/fetched) needle\0")
    root.put("turn_context", {"model": odd}).work(f"needle {odd}")
    root.item("function_call", name=odd, call_id="c", arguments=line_of({odd: odd}).decode())
    child = CodexThread(home, root).ask(odd).answer(odd)
    for path in (root.path, child.path):
        path.write_bytes(path.read_bytes().replace(b'"placeholder"', line_of(odd).strip()))
    assert machine.capture()[child.id]["parent"] == odd
    visitor.sign_in()
    (family,) = links(visitor.page("/"), "/family")
    search = f"/?{urlencode({'q': 'blink amp', 'project': f'/{odd}'})}"
    sessions = [*links(visitor.page(family), "/session"), *links(visitor.page(search), "/session")]
    assert len(sessions) > 3
    for path in ("/", "/usage", search, f"/?{urlencode({'q': odd, 'vendor': odd})}", family, *sessions):
        page = visitor.page(path)
        assert "&lt;" in page
        assert Elements(page).found & {"blink", "onblur", "style", "/fetched"} == set()
    assert visitor.get("/message", id=odd).headers["content-type"].startswith("text/plain")


@both_engines
def test_pages_hold_each_message_and_child_once_and_a_hit_leads_to_its_message(machine, home, visitor):
    root = ClaudeSession(home).ask()
    children = []
    long = "hay " * 2500 + "needle" + " hay" * 2500
    for step in range(430):
        root.work(long if step == 250 else "ok")
        if step in (5, 220):
            children.append(ClaudeSession(home, root).turn())
    children.append(ClaudeSession(home, root, sidecar=None).turn())
    machine.capture()
    pages = [visitor.sign_in().page("/session", id=root.id)]
    while later := re.search(r'href="([^"]*)" rel="next"', pages[-1]):
        pages.append(visitor.page(html.unescape(later[1])))
    assert [number for page in pages for number in numbers(page)] == list(range(1, len(machine.messages(root.id)) + 1))
    cards = [[link for link in links(page, "/session") if root.id not in link] for page in pages]
    assert cards == [[f"/session?id={child.id}"] for child in children]
    assert "needle" not in pages[1]
    (whole,) = links(pages[1], "/message")
    assert visitor.page(whole) == long
    (hit,) = links(visitor.page("/", q="NEEDLE"), "/session")
    assert re.search(r'id="m504" open>(?:(?!</details>).)*<mark>needle</mark>', visitor.page(hit), re.DOTALL)
    assert f"/session?id={root.id}&at=445" in links(visitor.page("/session", id=children[1].id), "/session")


@both_engines
def test_running_families_come_first_and_a_page_is_sent_again_only_when_it_changed(machine, home, visitor):
    running = CodexThread(home, age=600).ask("Still going.")
    ClaudeSession(home, age=0).ask("Over.").answer()
    machine.capture()
    page = visitor.sign_in().page("/")
    assert page.index("Still going.") < page.index("Over.")
    assert "Still going." not in visitor.page("/", state="completed", vendor="claude", since="2020-01-01")
    assert "No daemon is running" in page
    with locks.attempt(locks.DAEMON):
        assert "No daemon is running" not in visitor.page("/")
    shown = {"Kintail-Shown": re.search(r'data-version="(\w+)"', page)[1]}
    assert visitor.get("/", shown).status_code == 204
    running.work()
    machine.capture()
    assert visitor.get("/", shown).status_code == 200


def test_arrow_stands_at_the_moment_of_the_call_and_not_at_the_childs_start(machine, home, visitor):
    lead = ClaudeSession(home, age=100).ask()
    child = ClaudeSession(home, lead, age=50).turn()
    lead.age = 0
    lead.answer()
    machine.capture()
    page = visitor.sign_in().page("/family", id=child.id)
    call, start = map(
        float, re.search(r'<line x1="([\d.]+)%" x2="([\d.]+)%" y1="50%"', page[page.index('class="arrow"') :]).groups()
    )
    assert call < 25 < start < 75


def test_long_idle_gaps_leave_the_work_its_room():
    hour, day = clock.HOUR, 24 * clock.HOUR
    axis = Axis([(0, hour), (hour + 5 * clock.MINUTE, 2 * hour), (30 * day, 30 * day + 2 * hour)])
    assert [axis.place(at) for at in (0, hour, 2 * hour, 30 * day, 31 * day)] == [0, 24, 48, 52, 100]
    assert [cut.label for cut in axis.cuts] == ["29d22h"]
    moments = Axis([(n * day, n * day) for n in range(300)])
    assert sum(cut.width for cut in moments.cuts) < 25
    assert (Axis([]).ticks, Axis([(day, day)]).place(day)) == ([], 0)


@both_engines
def test_one_users_pages_and_sign_ins_are_limited_and_nobody_elses(machine, visitor):
    visitor.sign_in("ann")
    with Archive() as archive, archive.writing():
        archive.users.set_limits("ann", None, rate=1)
    assert visitor.get("/usage").status_code == 200
    refused = visitor.get("/", q="tidy")
    assert (refused.status_code, int(refused.headers["Retry-After"]) > 0) == (429, True)
    assert visitor.sign_in("bob").get("/").status_code == 200
    with Archive() as archive, archive.writing():
        token, _ = archive.tokens.create("eve", False)
        cookies = [archive.signins.begin(token) for _ in range(120)]
        viewers = list(map(archive.signins.viewer, cookies))
    assert (viewers.count("eve"), viewers[-1], visitor.get("/").status_code) == (100, "eve", 200)


def test_page_that_fails_is_logged_on_standard_error(machine, visitor):
    token = visitor.served.token("ann")
    machine.sql("PRAGMA user_version = 1000")
    assert visitor.post("/enter", token=token).status_code == 503
    assert "a page failed" in visitor.served.log.read_text()


def test_page_past_the_end_does_not_say_that_nothing_matches(machine, home, visitor):
    CodexThread(home).turn()
    machine.capture()
    visitor.sign_in()
    for words in ("", "tidy"):
        assert "ends before this page" in visitor.page("/", q=words, page=2)


def test_usage_takes_the_filters_of_the_command_and_says_what_it_leaves_out(machine, home, visitor):
    reply = {"model": "claude-opus-5", "usage": {"input_tokens": 100_000, "output_tokens": 0}, "content": "Done."}
    for cwd in ("/work/shop", "/work/shop/api", "/work/blog", "/work/other"):
        ClaudeSession(home, cwd=cwd).ask().put("assistant", message=reply | {"id": cwd})
    CodexThread(home, cwd="/work/blog").turn()
    machine.capture()
    visitor.sign_in()
    both = visitor.page("/usage?project=shop&project=/work/blog&since=7d&until=today")
    assert "<dt>Cost</dt><dd>$1.50+<" in both
    assert "it has no price" in both
    assert both.count('<select name="project">') == 2
    alone = visitor.page("/usage", project="/work/shop", subfolders="no")
    assert "<dt>Cost</dt><dd>$0.50<" in alone


def test_damaged_session_fails_no_page(machine, home, visitor):
    damaged = CodexThread(home).turn("zebra")
    machine.capture()
    machine.sql("UPDATE chunks SET data = substr(data, 1, 9)")
    CodexThread(home).turn("zebra grazes")
    machine.capture()
    visitor.sign_in()
    assert "grazes" in visitor.page("/", q="zebra")
    assert "is damaged in the archive" in visitor.page("/session", id=damaged.id)
    for path in ("/", "/usage"):
        visitor.page(path)
    visitor.page("/family", id=damaged.id)
