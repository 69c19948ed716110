"""Chromium pages that fail their test on a script error, a policy violation or a request to another host."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.live import PASSWORD

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def chromium():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not path:
        pytest.skip("Chromium is not installed")
    # Playwright keeps an event loop running in this thread, which Django takes for async code.
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setitem(os.environ, "DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@pytest.fixture
def open_page(chromium):
    """`open_page(server, "name")` gives a page in a new browser profile, signed in if a name is given."""
    contexts, faults = [], []

    def open_(server, name=None, **options):
        def check_request(request):
            if not request.url.startswith((server.url + "/", "data:", "blob:")):
                faults.append(f"A request left the server: {request.url}")

        def check_message(message):
            if "Content Security Policy" in message.text:
                faults.append(message.text)

        options.setdefault("viewport", {"width": 1280, "height": 720})
        context = chromium.new_context(base_url=server.url, **options)
        contexts.append(context)
        context.on("request", check_request)
        context.on("console", check_message)
        context.on(
            "weberror", lambda event: faults.append(f"Script error: {event.error.stack or event.error}")
        )
        context.on("response", lambda reply: reply.status == 500 and faults.append(f"500 from {reply.url}"))
        page = context.new_page()
        if name:
            page.goto("/login/")
            sign_in(page, name)
        return page

    yield open_
    for context in contexts:
        context.close()
    assert not faults


def sign_in(page, name):
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(lambda url: "/login/" not in url)
