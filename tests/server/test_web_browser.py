"""The web pages in Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import eventually
from kintail.model import places
from serving import Served
from transcripts import ClaudeSession

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
expect.set_options(timeout=60_000)  # It only keeps a failure from hanging.

MARKUP = "<script>window.ran=1</script><img src=/fetched onerror='window.ran=1'><blink>x</blink>"


@pytest.fixture
def served(machine):
    made = Served(machine.folder, None, "--open", home=machine.home)
    made.environment["BROWSER"] = shutil.which("true")
    with made:
        yield made


@pytest.fixture
def browser(machine):
    with sync_playwright() as playwright:
        environment = {"HOME": str(machine.folder), "PATH": os.environ["PATH"]}
        launched = playwright.chromium.launch(executable_path=CHROMIUM, env=environment)
        yield launched
        launched.close()


@pytest.fixture
def page(browser, served):
    """Signed in as `serve --open` does it. Afterwards, nothing must have left, failed or been blocked."""
    opened, requests, complaints = browser.new_page(), [], []
    opened.on("request", lambda request: requests.append(request.url))
    opened.on("console", lambda message: "Content Security" in message.text and complaints.append(message.text))
    opened.on("pageerror", complaints.append)
    file = places.data_folder() / "open.html"
    eventually(file.exists)
    opened.goto(file.as_uri(), wait_until="commit")
    expect(opened.get_by_role("heading", name="Sessions")).to_be_visible()
    yield opened
    assert [url for url in requests[1:] if not url.startswith(f"{served.url}/") or "fetched" in url] == []
    assert complaints == []


def assert_inert(page):
    assert page.evaluate("window.ran") is None
    assert page.locator("main :is(script, img, blink, a[href^=javascript])").count() == 0


def test_search_then_watch_a_family_grow_while_markup_does_nothing(machine, home, served, page):
    elsewhere = served.url.replace("127.0.0.1", "localhost")
    lead = ClaudeSession(home, age=0).ask(MARKUP)
    child = ClaudeSession(home, lead).ask(f"{MARKUP} ![x]({elsewhere}/fetched) [y](javascript:window.ran=1)")
    ClaudeSession(home, child).ask().work(f"{MARKUP} haystack").answer()
    with machine.daemon():
        expect(page.get_by_role("link", name=MARKUP)).to_be_visible()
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
        page.locator(".lane a").last.focus()
        page.evaluate("window.focused = document.activeElement")
        ClaudeSession(home, lead).ask()
        expect(page.locator(".lane")).to_have_count(4)
        expect(page.locator(".lane .arrow circle")).to_have_count(3)
        assert page.evaluate("window.focused === document.activeElement")
        assert_inert(page)

        page.locator(".lane a").nth(1).click()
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
