"""No key or click that is meant for a dialog harms the caption, and none that follows one is lost."""

import pytest
from playwright.sync_api import expect

from tests.editor_steps import at_image, rewrite, saved, submit

pytestmark = pytest.mark.browser

KEYS = ["Alt+s", "Alt+f", "Alt+b"]


def closer(page):
    return page.locator("dialog[open] [data-close]")


def test_the_caret_is_where_it_was_however_a_dialog_is_closed(scenes, editor):
    page = editor(scenes())
    rewrite(page, "Start end")
    for _ in " end":
        page.keyboard.press("ArrowLeft")

    for key in KEYS:
        page.keyboard.press(key)
        closer(page).click()
        page.keyboard.type(" mouse")
        page.keyboard.press(key)
        page.keyboard.press("Escape")
        page.keyboard.type(" key")
    expect(page.locator("#text")).to_have_value("Start" + " mouse key" * len(KEYS) + " end")


def test_a_double_click_on_a_dialog_does_not_reach_the_page(scenes, editor):
    page = editor(scenes())
    rewrite(page, "My words")
    page.keyboard.press("Alt+s")
    closer(page).click()

    suggestion = page.locator("#suggestions button").first.bounding_box()
    page.mouse.move(suggestion["x"] + 20, suggestion["y"] + 10)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.keyboard.type(" stay")
    expect(page.locator("#text")).to_have_value("My words stay")


def test_enter_submits_nothing_while_my_last_captions_load(scenes, editor):
    dataset = scenes()
    page = editor(dataset)
    rewrite(page, "The first.")
    submit(page)
    at_image(page, "2.jpg")
    saved(page)

    page.route("**/*state=submitted", lambda route: None)  # It hangs until the route is removed.
    rewrite(page, "Half written")
    with page.expect_request("**/*state=submitted"):
        page.keyboard.press("Alt+b")
    page.keyboard.press("Enter")
    expect(page.locator("#recent")).to_contain_text("Loading")

    page.unroute_all()
    expect(page.locator("#recent .choice")).to_be_focused()
    assert dataset.captions() == {"1.jpg": ["The first."]}


@pytest.mark.parametrize("key", ["Enter", "Escape"])
def test_the_key_that_closes_a_dialog_does_nothing_more_while_it_is_held(scenes, editor, key):
    page = editor(scenes())
    rewrite(page, "Half written")
    page.keyboard.press("Alt+/")
    page.keyboard.down(key)
    expect(page.locator("#help")).to_be_hidden()
    page.keyboard.down(key)
    page.keyboard.up(key)
    page.keyboard.type(" and whole")
    expect(page.locator("#text")).to_have_value("Half written and whole")


def test_a_double_click_that_opens_a_dialog_leaves_the_focus_in_its_field(scenes, editor):
    page = editor(scenes())
    page.get_by_role("button", name="Flag", exact=True).dblclick()
    page.keyboard.type("Too dark")
    expect(page.get_by_label("Reason")).to_have_value("Too dark")
