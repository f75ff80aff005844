"""The web pages in Chromium."""

import pytest
from playwright.sync_api import expect

from browsing import chromium, needs_chromium, opening_server, signed_in
from transcripts import ClaudeSession, line_of

pytestmark = needs_chromium

MARKUP = "<script>window.ran=1</script><img src=/fetched onerror='window.ran=1'><blink>x</blink>"


@pytest.fixture
def served(machine):
    with opening_server(machine) as made:
        yield made


@pytest.fixture
def browser(machine):
    with chromium(machine.folder) as launched:
        yield launched


@pytest.fixture
def page(browser, served):
    with signed_in(browser, served) as opened:
        yield opened


def assert_inert(page):
    assert page.evaluate("window.ran") is None
    assert page.locator("main :is(script, img, blink, a[href^=javascript])").count() == 0


def test_search_then_watch_a_family_grow_while_markup_does_nothing(machine, home, served, page):
    elsewhere = served.url.replace("127.0.0.1", "localhost")
    lead = ClaudeSession(home, age=0).ask(MARKUP).append(line_of({"type": "custom-title", "customTitle": MARKUP}))
    child = ClaudeSession(home, lead).ask(f"{MARKUP} ![x]({elsewhere}/fetched) [y](javascript:window.ran=1)")
    ClaudeSession(home, child).ask().work(f"{MARKUP} haystack").answer()
    with machine.daemon():
        expect(page.get_by_role("link", name=MARKUP).last).to_be_visible()
        assert_inert(page)
        page.get_by_role("searchbox").fill("haystack")
        page.keyboard.press("Enter")
        page.locator(".hits mark").click()
        expect(page.locator(":target .code")).to_have_text(f"{MARKUP} haystack")
        expect(page.locator(":target .code mark")).to_be_in_viewport()
        assert_inert(page)

        page.get_by_role("link", name="Family timeline").click()
        expect(page.locator(".lane")).to_have_count(3)
        assert page.locator(".lane").evaluate_all("lanes => lanes.map(lane => lane.dataset.depth)") == ["0", "1", "2"]
        page.locator(".lane a.title").last.focus()
        page.evaluate("window.focused = document.activeElement")
        ClaudeSession(home, lead).ask()
        expect(page.locator(".lane")).to_have_count(4)
        expect(page.locator(".lane .arrow circle")).to_have_count(3)
        assert page.evaluate("window.focused === document.activeElement")
        assert_inert(page)

        page.locator(".lane a.title").nth(1).click()
        expect(page.locator(".said.user")).to_contain_text(MARKUP)
        assert_inert(page)
    page.get_by_role("link", name="Usage").click()
    expect(page.locator(".chart rect.subagents").first).to_be_visible()


def test_live_session_keeps_the_readers_place_and_follows_from_the_end(machine, home, served, page):
    session = ClaudeSession(home, age=0).ask()
    for _ in range(90):
        session.work()
    machine.capture()
    page.goto(f"{served.url}/session?id={session.id}")
    page.locator("#m80 summary").click()
    place = page.locator("#m80").bounding_box()
    session.work()
    machine.capture()
    expect(page.locator("#m183")).to_be_attached()
    assert page.locator("#m80").bounding_box() == place
    expect(page.locator("#m80[open] summary")).to_be_focused()

    page.locator("#end").scroll_into_view_if_needed()
    for _ in range(40):
        session.work()
    session.answer("The very last word.")
    machine.capture()
    expect(page.get_by_text("The very last word.")).to_be_in_viewport()
    served.stop()
    expect(page.get_by_text("The server does not answer")).to_be_visible()


def test_token_signs_in_and_out_without_script_and_no_page_is_wider_than_a_phone(machine, home, served, browser):
    lead = ClaudeSession(home).ask("Tidy " + "everything" * 30)
    ClaudeSession(home, lead).turn()
    machine.capture("ann")
    page = browser.new_page(java_script_enabled=False, viewport={"width": 400, "height": 800})
    page.goto(f"{served.url}/family?id={lead.id}&user=ann")
    page.get_by_label("Your token").fill(served.token("ann"))
    page.keyboard.press("Enter")
    expect(page.locator(".lane")).to_have_count(2)
    for address in (
        page.url,
        page.url.replace("family", "session"),
        *(served.url + p for p in ("/usage", "/?q=tidy", "/")),
    ):
        page.goto(address)
        assert (address, page.evaluate("document.documentElement.scrollWidth")) == (address, 400)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Your token")).to_be_visible()
