import pytest
from playwright.sync_api import expect

from tests.editor_steps import rewrite

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def test_an_open_editor_hears_of_new_guidelines_and_keeps_its_text(site, scenes, editor):
    dataset = scenes()
    page = editor(dataset)
    rewrite(page, "Half a capt")
    site.python(
        "from datasets.core.services import change_settings\n"
        f"change_settings(dataset=Dataset.objects.get(slug={dataset.slug!r}), guidelines='Name the colours.')"
    )
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")  # or wait ten seconds
    page.get_by_role("link", name="Read them now").click()
    expect(page.get_by_text("Name the colours.")).to_be_visible()
    page.get_by_role("button", name="I have read them").click()
    expect(page.locator("#text")).to_have_value("Half a capt")
