"""Reading and following conversations in Chromium."""

import re
import time

import pytest
import trustme
from playwright.sync_api import expect

from browsing import chromium, needs_chromium, opening_server, signed_in
from opencode_store import Database
from transcripts import ClaudeSession

pytestmark = needs_chromium


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("browser")) as launched:
        yield launched


@pytest.fixture
def page(machine, browser):
    with opening_server(machine) as served, signed_in(browser, served, base_url=served.url) as opened:
        yield opened


def worked(session, steps):
    for _ in range(steps):
        session.work()
    return session


def select(page, selector):
    page.locator(selector).evaluate("element => getSelection().selectAllChildren(element)")


def test_sessions_page_counts_on_for_how_long_an_agent_has_been_silent(machine, home, page):
    ClaudeSession(home, age=600).ask()
    machine.capture()
    page.clock.install()
    page.goto("/")
    expect(page.locator("#now [data-elapsed]")).to_have_text(re.compile(r"^1\dm\d\ds$"))
    page.clock.set_system_time(time.time() + 3600)
    expect(page.locator("#now [data-elapsed]")).to_have_text(re.compile(r"^1h1\dm$"))


def test_followed_page_grows_past_a_page_in_place_and_then_drops_only_its_oldest_rows(machine, home, page):
    child = worked(ClaudeSession(home, ClaudeSession(home, age=0).ask()).ask(), 195)
    machine.capture()
    page.goto(f"/session?id={child.id}")
    page.locator("#m390 summary").click()
    page.evaluate("window.loaded = true; scrollTo(0, document.body.scrollHeight)")
    worked(child, 20).work("newest")
    machine.capture()
    expect(page.locator("#m432")).to_be_in_viewport()
    assert page.locator(".step").count() == 216
    expect(page.locator("#m390[open]")).to_be_attached()

    worked(child, 800).answer("The last word.")
    machine.capture()
    expect(page.get_by_text("The last word.")).to_be_in_viewport()
    assert (page.locator(".step").count(), page.evaluate("window.loaded")) == (999, True)
    expect(page.locator("#m390[open]")).to_be_attached()


def test_back_returns_to_the_same_place_of_a_long_running_session(machine, home, page):
    lead = worked(ClaudeSession(home, age=0).ask(), 250)
    child = ClaudeSession(home, lead).turn()
    worked(lead, 40)
    machine.capture()
    page.goto(f"/session?id={lead.id}")
    page.locator("#m480 summary").click()
    page.locator(".card").scroll_into_view_if_needed()
    place = page.locator(".card").bounding_box()
    page.locator(".card a").click()
    page.wait_for_url(f"**{child.id}**")
    worked(lead, 20)
    machine.capture()
    page.go_back()
    expect(page.locator("#m480[open]")).to_be_attached()
    assert page.locator(".card").bounding_box() == pytest.approx(place, abs=1)
    expect(page.locator("#m621")).to_be_attached()


def test_page_that_fits_the_window_does_not_scroll_away_under_a_selection(machine, home, page):
    session = ClaudeSession(home, age=0).ask("Keep this in sight.")
    machine.capture()
    page.goto(f"/session?id={session.id}")
    select(page, "#m1 .typed")
    worked(session, 60)
    machine.capture()
    expect(page.locator("#m120")).to_be_attached()
    assert page.evaluate("[scrollY, String(getSelection())]") == [0, "Keep this in sight."]


def test_hit_shows_its_match_however_late_and_however_spelt(machine, home, page):
    session, hay = ClaudeSession(home).ask(), "hay and straw\n" * 3000
    session.work(f"{hay}in the result\n{hay}")
    session.result(session.shell(f"{hay}echo command_word.txt\n{hay}"), "ok")
    session.result(session.use("Write", file_path="/a.txt", content=f"{hay}don't edited\n{hay}"), "ok")
    session.result(session.use("Write", file_path="/b.txt", content="x", why=f"{hay}aside"), "ok")
    session.work(f"{hay * 10}un café\n{hay * 10}").answer(f"{hay}**bold** phrase")
    machine.capture()
    matches = {"result": "result", "command_word.txt": "command_word.txt", "don't": "don't", "aside": "aside"}
    for words, match in (matches | {"cafe": "café", '"bold phrase"': "bold** phrase"}).items():
        page.get_by_role("searchbox").fill(words)
        page.keyboard.press("Enter")
        page.locator(".hits mark").click()
        expect(page.locator(".conversation mark")).to_have_text(match)
        expect(page.locator(".conversation mark")).to_be_in_viewport()


@pytest.mark.both_engines
def test_long_session_is_narrowed_searched_and_jumped_through(machine, home, page):
    session = worked(ClaudeSession(home).ask(), 250)
    session.result(session.use("Edit", file_path="/work/app/a.py", old_string="one", new_string="two"), "ok")
    refusal = {"type": "tool_result", "tool_use_id": session.shell("false"), "content": "no zebra", "is_error": True}
    worked(session.put("user", message={"content": [refusal]}), 250).answer()
    machine.capture()
    page.goto(f"/session?id={session.id}")
    page.locator(".ruler a").nth(3).click()
    expect(page.locator(".step").first).to_have_id("m600")
    page.get_by_label("Go to the message").fill("901")
    page.keyboard.press("Enter")
    expect(page.locator("#m901")).to_be_in_viewport()

    for sort, shown in (("Edits", "-one"), ("Errors", "no zebra"), ("Prompts", "Tidy the app.")):
        page.get_by_role("link", name=sort).click()
        expect(page.locator(".step, .said")).to_have_count(1)
        expect(page.locator(".conversation").get_by_text(shown)).to_be_visible()
    page.get_by_role("link", name="Commands").click()
    expect(page.locator("#narrowed")).to_contain_text("501 rows")
    page.get_by_label("Find in this session").fill("zebra")
    page.keyboard.press("Enter")
    expect(page.locator(".step.failed mark")).to_be_visible()
    page.locator(".step .link").click()
    expect(page.locator("#m502")).to_be_in_viewport()
    expect(page.locator("#m504:target")).to_be_in_viewport()


@pytest.mark.both_engines
def test_family_folds_lists_its_changes_leads_to_a_moment_and_is_exported_behind_tls(machine, home, browser):
    lead = ClaudeSession(home, age=100).ask()
    child = ClaudeSession(home, lead).ask()
    ClaudeSession(home, child).turn()
    child.result(child.use("Edit", file_path="/work/app/a.py", old_string="one", new_string="two\nthree"), "ok")
    child.result(child.shell("git commit -m Count"), "[main 1a2b3c4] Count").answer()
    lead.age = 0
    lead.answer("A late answer.")
    lead.age = 100
    machine.capture()
    pem = machine.folder / "server.pem"
    trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    with (
        opening_server(machine, "--tls-cert", pem) as served,
        signed_in(browser, served, base_url=served.url, ignore_https_errors=True) as page,
    ):
        assert page.url.startswith("https://")
        page.goto(f"/family?id={lead.id}")
        page.get_by_label("Fold 1 subagent").click()
        expect(page.locator(".lane")).to_have_count(2)
        ClaudeSession(home, lead).ask()
        machine.capture()
        expect(page.locator(".lane")).to_have_count(3)
        page.get_by_label("Unfold 1 subagent").click()
        expect(page.locator(".lane")).to_have_count(4)

        page.get_by_text("Export").click()
        with page.expect_download() as download:
            page.get_by_role("link", name="Markdown").click()
        assert download.value.path().read_text() == machine.out("export", lead.id, "--format", "md", "--tree")

        expect(page.locator(".work li")).to_have_text(["+2−1 a.py", "1a2b3c4Count"])  # noqa: RUF001
        page.get_by_role("link", name="a.py").click()
        expect(page.locator(":target .diff .added")).to_have_text(["+two", "+three"])
        page.go_back()
        track = page.locator(".lane .track").first.bounding_box()
        page.mouse.click(track["x"] + track["width"] - 1, track["y"] + track["height"] / 2)
        expect(page.locator(".said:target")).to_contain_text("A late answer.")


@pytest.mark.parametrize("generation", [1, 2])
def test_rows_of_a_database_change_in_place_as_the_daemon_reads_them(machine, home, page, generation):
    session = Database(home, age=0).session(generation).ask()
    call = session.begin().call("bash", command="make check")
    with machine.daemon():
        page.goto(f"/session?id={session.id}")
        expect(page.locator(".step summary")).to_contain_text("no result")
        page.locator(".step summary").click()
        session.result(call, "2 tests failed", status="error").finish("tool-calls")
        expect(page.locator(".step.failed .output")).to_be_visible()
        session.answer("I give up.")
        expect(page.get_by_text("I give up.")).to_be_visible()
        expect(page.locator("#end")).to_have_text("completed")
        expect(page.locator(".step")).to_have_count(1)
