"""The Sessions, Search and Usage pages in Chromium. The tests share one archive, one server and one browser."""

import csv
from datetime import timedelta
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from browsing import chromium, needs_chromium
from harness import Machine
from kintail.model import clock
from kintail.server.web.opening import one_time_link
from serving import Served
from transcripts import DAY, ClaudeSession, CodexThread, line_of

pytestmark = needs_chromium

ACME = "/Users/someone/Documents/projects/acme"
PHONE = {"width": 390, "height": 800}


def spend(session, dollars, model="claude-opus-5"):
    usage = {"input_tokens": dollars * 200_000, "output_tokens": 0}
    reply = {"id": f"{session.id}-{model}", "model": model, "usage": usage, "stop_reason": "end_turn"}
    return session.put("assistant", message=reply | {"content": [{"type": "text", "text": "Done."}]})


def day(back):
    return clock.local_date(clock.now()) - timedelta(days=back)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """This machine has spent $15. Ann has shared $16, and kept $32 to herself."""
    with pytest.MonkeyPatch.context() as patch:
        machine = Machine(tmp_path_factory.mktemp("site").resolve(), patch)
        home = machine.home
        machine.configure("[prices]\nclaude-opus-5 = { input = 5, output = 25 }\nother = { input = 5, output = 25 }")
        shared = spend(ClaudeSession(home, cwd="/home/ann/docs", age=4 * DAY).ask("Write the docs."), 16)
        private = spend(ClaudeSession(home, cwd="/home/ann/docs", age=4 * DAY).ask("A private matter."), 32)
        machine.capture("ann")
        machine.sql(f"UPDATE sessions SET visibility = 'team' WHERE name = '{shared.id}'")
        for session in (shared, private):
            session.path.unlink()
        lead = spend(ClaudeSession(home, cwd=f"{ACME}/platform-api", age=2 * DAY).ask("Ship the red fox."), 1)
        lead.append(line_of({"type": "custom-title", "customTitle": "Launch week", "sessionId": lead.id}))
        ClaudeSession(home, lead).ask("Is the fox red?").work("refactoring done")
        spend(ClaudeSession(home, cwd=f"{ACME}/platform-api/web", age=3 * DAY).ask("Mend the web."), 2, "other")
        spend(ClaudeSession(home, cwd=f"{ACME}/shop/web", age=10 * DAY).ask("The dear fox fox."), 8)
        spend(ClaudeSession(home, cwd="/work/=1+1;@sum", age=40 * DAY).ask("Old work."), 4)
        machine.capture()
        with Served(machine.folder, home=home) as served, chromium(machine.folder) as browser:
            yield SimpleNamespace(machine=machine, served=served, browser=browser, lead=lead)


@pytest.fixture
def stranger(site, machine, monkeypatch):
    """A page that is not signed in."""
    monkeypatch.setenv("HOME", str(site.machine.home))
    page, errors = site.browser.new_page(base_url=site.served.url), []
    page.on("pageerror", errors.append)
    yield page
    page.close()
    assert errors == []


@pytest.fixture
def page(stranger):
    stranger.goto(one_time_link(""))
    return stranger


def click(page, link):
    with page.expect_navigation():
        page.get_by_role("link", name=link, exact=True).click()


def submit(page):
    with page.expect_navigation():
        page.get_by_role("button", name="Filter", exact=True).click()


def cost(page):
    return page.locator(".totals dd").first.inner_text().rstrip("+")


def families(page):
    return page.locator("#families .title").all_inner_texts()


def costs_by(page, by):
    rows = page.get_by_role("table", name=f"By {by}").locator("tbody tr").all()
    return {row.locator("th").inner_text(): row.locator(".figure").first.inner_text().rstrip("+") for row in rows}


def test_projects_with_long_paths_can_be_told_apart_even_on_a_phone(page):
    page.set_viewport_size(PHONE)
    page.goto("/usage?since=30d")
    assert list(costs_by(page, "project")) == ["docs", "shop/web", "platform-api/web", "platform-api"]
    assert page.locator("th.key").evaluate_all("keys => keys.every(key => key.scrollWidth <= key.clientWidth)")
    assert page.locator(f'option[value="{ACME}/shop/web"]').text_content() == "shop/web"


def test_chart_has_the_days_that_were_asked_for_up_to_today(page):
    def dates():
        return page.locator(".chart text[dy]").all_text_contents()

    page.goto("/usage")
    assert dates()[-1] == f"{day(0):%b %d}"
    click(page, "Last 7 days")
    expect(page.get_by_label("Active since")).to_have_value(str(day(6)))
    assert (cost(page), dates()) == ("$19.00", [f"{day(back):%b %d}" for back in (6, 4, 2, 0)])
    click(page, "Last 30 days")
    assert cost(page) == "$27.00"
    page.get_by_label("Until").fill(str(day(7)))
    submit(page)
    assert (cost(page), dates()[-1]) == ("$8.00", f"{day(7):%b %d}")


@pytest.mark.parametrize("path", ["/", "/usage", "/?q=fox"])
def test_form_shows_the_filter_of_its_figures_after_back(page, path):
    page.goto(path)
    page.get_by_label("Vendor").select_option("claude")
    page.get_by_label("Active since").fill(str(day(3)))
    submit(page)
    page.go_back()
    expect(page.get_by_label("Vendor")).to_have_value("")
    expect(page.get_by_label("Active since")).to_have_value("")
    page.go_forward()
    expect(page.get_by_label("Vendor")).to_have_value("claude")


def test_project_as_a_filter_gives_its_rows_figure_unless_subfolders_are_ticked(page):
    page.goto("/usage")
    row = costs_by(page, "project")["platform-api"]
    page.locator("select[name=project]").select_option(f"{ACME}/platform-api")
    submit(page)
    assert cost(page) == row == "$1.00"
    page.get_by_label("With subfolders").check()
    submit(page)
    assert cost(page) == "$3.00"
    expect(page.get_by_label("With subfolders")).to_be_checked()


def test_rows_lead_to_their_sessions_and_give_the_same_figure_as_a_filter(page):
    for row, wanted, dollars in (
        ("platform-api", "Launch week", "$1.00"),
        ("other", "Mend the web.", "$2.00"),
        ("ann", "Write the docs.", "$16.00"),
        (str(day(10)), "The dear fox fox.", "$8.00"),
    ):
        page.goto("/usage")
        page.get_by_text("Every day, as a table").click()
        click(page, row)
        assert families(page) == [wanted]
        page.goto(page.url.replace("/?", "/usage?"))
        assert cost(page) == dollars


def test_usage_says_that_it_holds_others_shared_spend_and_parts_it_by_user(page):
    page.goto("/usage")
    expect(page.get_by_text("include the shared sessions of 1 other user")).to_be_visible()
    assert (cost(page), costs_by(page, "user")) == ("$31.00", {"ann": "$16.00", "(this machine)": "$15.00"})
    click(page, "Show only yours")
    assert cost(page) == "$15.00"
    expect(page.get_by_text("include the shared sessions")).to_have_count(0)


def test_download_has_the_filtered_rows_and_no_formula(page):
    page.goto(f"/usage?until={day(7)}")
    page.get_by_text("Download CSV").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="By project").click()
    assert download.value.suggested_filename == "kintail-usage-by-project.csv"
    rows = csv.DictReader(download.value.path().read_text().splitlines())
    assert {row["project"]: row["cost_usd"] for row in rows} == {f"{ACME}/shop/web": "8.0", "/work/=1+1;'@sum": "4.0"}
    assert page.goto("/usage?format=csv&by=colour").status == 400


def test_families_can_be_sorted_by_cost_and_a_filter_keeps_the_order(page):
    page.goto("/?since=30d")
    assert families(page) == ["Launch week", "Mend the web.", "Write the docs.", "The dear fox fox."]
    click(page, "Cost")
    submit(page)
    assert families(page) == ["Write the docs.", "The dear fox fox.", "Mend the web.", "Launch week"]


def test_search_counts_its_hits_names_a_subagents_family_and_takes_curly_quotes(page):
    page.goto("/?q=red+fox")
    expect(page.locator(".lead p")).to_have_text("2 hits")
    expect(page.locator(".hits .family")).to_have_text(["in the family “Launch week”"])
    page.get_by_role("searchbox").fill("“red fox”")
    page.keyboard.press("Enter")
    expect(page.locator(".lead p")).to_have_text("1 hit")
    expect(page.locator(".hits mark")).to_have_text(["red fox"])


def test_search_takes_the_options_of_the_command(site, page):
    page.goto("/?q=fox")
    expect(page.locator(".hits .title").first).to_have_text("The dear fox fox.")
    click(page, "Newest")
    expect(page.locator(".hits .title").first).to_have_text("Scout ahead")

    page.goto("/?q=refact")
    page.get_by_label("Word beginnings").check()
    page.get_by_label("Kind").select_option("tool_result")
    page.get_by_label("Tool", exact=True).fill("bash")
    submit(page)
    page.locator(".hits mark").click()
    expect(page.locator(":target mark")).to_have_text("refactoring")

    for words in ("launch", site.lead.id[:8]):
        page.goto(f"/?q={words}")
        page.locator(".hits a").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Launch week")
    assert page.goto("/?q=fox&kind=poem").status == 400


def test_phone_shows_rows_with_their_dates_on_its_first_screen(page):
    page.set_viewport_size(PHONE)
    page.goto("/?vendor=claude")
    expect(page.get_by_label("Vendor")).to_be_hidden()
    assert page.locator("#families").bounding_box()["y"] < PHONE["height"] / 2
    expect(page.locator("#families tbody tr").first.get_by_text(f"{day(2):%b %d}")).to_be_in_viewport()
    page.locator("summary", has_text="claude").click()
    expect(page.get_by_label("Vendor")).to_be_visible()
    for path in ("/", "/usage", "/?q=fox"):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_links_anchor_outlasts_the_sign_in_and_a_wrong_token(site, stranger):
    address = f"{site.served.url}/usage?in=tokens#main"
    stranger.goto(address)
    for token in ("ktl_wrong", site.served.token("ann")):
        stranger.get_by_label("Your token").fill(token)
        with stranger.expect_navigation():
            stranger.keyboard.press("Enter")
    assert (stranger.url, cost(stranger)) == (address, "$48.00")


def test_head_request_leaves_the_one_time_link_unused(site, stranger):
    link = one_time_link("")
    assert "set-cookie" not in site.served.request("HEAD", link).headers
    stranger.goto(link)
    expect(stranger.get_by_role("heading", name="Sessions")).to_be_visible()


def test_unknown_address_gets_a_page_with_a_way_back_and_a_client_gets_its_status(site, page):
    assert page.goto("/sessions/old").status == 404
    expect(page.get_by_role("heading", name="No such page")).to_be_visible()
    click(page, "Back to the sessions")
    for method, path, status in (("GET", "/api/x", 404), ("POST", "/hooks/x", 404), ("GET", "/hooks/transcript", 405)):
        reply = site.served.request(method, path)
        assert (reply.status_code, reply.headers["content-type"]) == (status, "text/plain; charset=utf-8")


def test_rows_and_hits_mark_ones_own_sessions_as_shared_or_private(site, stranger):
    stranger.goto("/")
    stranger.get_by_label("Your token").fill(site.served.token("ann"))
    with stranger.expect_navigation():
        stranger.keyboard.press("Enter")
    stranger.set_viewport_size(PHONE)
    for path, rows in (("/", "#families tr"), ("/?q=done", ".hits li")):
        stranger.goto(path)
        expect(stranger.locator(rows, has_text="Write the docs.").get_by_text("shared", exact=True)).to_be_in_viewport()
        expect(stranger.locator(rows, has_text="A private matter.")).to_contain_text("ann · private")


@pytest.mark.parametrize("path", ["/", "/usage", "/?q=fox"])
def test_empty_archive_names_import_and_what_then_arrives_can_be_chosen_without_a_reload(site, machine, home, path):
    with Served(machine.folder, home=home) as served, site.browser.new_context(base_url=served.url) as context:
        page = context.new_page()
        page.goto(one_time_link(""))
        page.goto(path)
        expect(page.locator(".empty")).to_contain_text("kintail import")
        CodexThread(home, cwd="/work/zoo").turn()
        machine.capture()
        page.get_by_label("Vendor").select_option("codex")
        page.get_by_label("Until").fill(str(day(0)))
        ClaudeSession(home, cwd="/work/aviary").turn()
        machine.capture()
        expect(page.locator("select[name=project] option")).to_have_text(["All", "aviary", "zoo"])
        expect(page.locator("select[name=vendor] option")).to_have_text(["All", "claude", "codex"])
        expect(page.get_by_label("Vendor")).to_have_value("codex")
        expect(page.get_by_label("Until")).to_have_value(str(day(0)))
