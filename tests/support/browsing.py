"""Chromium, on the pages of a real server."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import eventually
from kintail.model import places
from serving import Served

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
expect.set_options(timeout=60_000)  # It only keeps a failure from hanging.


def opening_server(machine, *options):
    """A server on the test's own archive, which leaves a sign-in for `signed_in`."""
    made = Served(machine.folder, None, "--open", *options, home=machine.home)
    made.environment["BROWSER"] = shutil.which("true")
    return made


@contextmanager
def chromium(home):
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(
            executable_path=CHROMIUM, env={"HOME": str(home), "PATH": os.environ["PATH"]}
        )
        yield launched
        launched.close()


@contextmanager
def signed_in(browser, served, **options):
    """A page signed in as `serve --open` does it. Afterwards, nothing must have left, failed or been blocked."""
    page, requests, complaints = browser.new_page(**options), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: "Content Security" in message.text and complaints.append(message.text))
    page.on("pageerror", complaints.append)
    file = places.data_folder() / "open.html"
    eventually(file.exists)
    page.goto(file.as_uri(), wait_until="commit")
    expect(page.get_by_role("heading", name="Sessions")).to_be_visible()
    yield page
    page.close()
    assert [url for url in requests[1:] if not url.startswith(f"{served.url}/") or "fetched" in url] == []
    assert complaints == []
