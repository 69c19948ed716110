"""The editor stores nothing that its person did not see, and shows nothing that was taken from them."""

import pytest
from playwright.sync_api import expect

from tests.chromium import sign_in
from tests.editor_steps import at_image, open_editor, rewrite, saved, serious_faults, submit
from tests.live import wait_until

pytestmark = pytest.mark.browser


def test_a_double_enter_or_click_submits_one_caption(site, scenes, open_page):
    dataset, page = scenes(), open_page(site, "ann")
    page.clock.install(time=0)
    open_editor(page, dataset)
    rewrite(page, "My own words.")
    page.clock.pause_at(3600)  # However slow the machine is, the two presses are then close together.
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    at_image(page, "2.jpg")
    expect(page.locator("#toast")).not_to_be_empty()
    page.clock.resume()
    expect(page.locator("#submit")).to_be_enabled()
    page.locator("#submit").dblclick(delay=500)
    saved(page)
    at_image(page, "3.jpg")
    assert dataset.captions() == {"1.jpg": ["My own words."], "2.jpg": ["A road in scene 2."]}


def test_tab_stays_in_the_box_and_undo_stays_with_the_image(scenes, editor):
    page = editor(scenes())
    box = page.locator("#text")
    rewrite(page, "Zzq")
    page.keyboard.press("Tab")
    page.keyboard.type(" and more")
    expect(box).to_have_value("Zzq and more")
    page.keyboard.press("Enter")
    at_image(page, "2.jpg")
    page.keyboard.press("Alt+2")
    page.keyboard.press("Enter")
    at_image(page, "3.jpg")
    for typed in ("", "x"):
        page.keyboard.type(typed)
        for _ in range(8):
            page.keyboard.press("Control+z")
            assert box.input_value() == "A road in scene 3."
    page.keyboard.press("Shift+Tab")
    expect(box).not_to_be_focused()


def test_nothing_is_submitted_for_an_image_that_did_not_load(site, scenes, open_page):
    dataset, page = scenes(), open_page(site, "ann")
    page.route("**/view.jpg*", lambda route: route.abort())
    page.goto(dataset.editor)
    expect(page.locator("#no-image")).to_be_visible()
    page.keyboard.type(" More.")
    page.keyboard.press("Enter")
    expect(page.locator("#submit")).to_be_disabled()
    at_image(page, "1.jpg")
    page.unroute("**/view.jpg*")
    submit(page)
    assert wait_until(dataset.captions) == {"1.jpg": ["A road in scene 1. More."]}


def test_a_suggestion_is_not_accepted_through_the_blur(scenes, editor):
    page = editor(scenes(blur_images=True))
    expect(page.locator("#canvas img")).to_have_attribute("data-loaded", "true")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_have_text("Show the image first.")


def test_an_editor_stops_when_someone_else_signs_in(scenes, editor):
    dataset = scenes()
    page = editor(dataset)
    expect(page.locator("#person")).to_have_text("ann")
    other = page.context.new_page()
    other.goto("/login/")
    sign_in(other, "rev")
    rewrite(page, "Written by Ann.")
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_have_text("rev has signed in instead: 1 kept on this device")
    assert dataset.captions() == {}
    other.goto("/login/")
    sign_in(other, "ann")
    saved(page)
    assert dataset.captions() == {"1.jpg": ["Written by Ann."]}


def test_a_flagged_image_leaves_the_screen_and_its_text_is_kept(site, scenes, editor, open_page):
    dataset = scenes()
    page = editor(dataset)
    rewrite(page, "Half a thought")
    token = site.tokens["مريم"]
    for _ in range(2):  # the image on screen, and one that is loaded ahead
        _, claim = site.request("POST", f"/api/v1/datasets/{dataset.slug}/claims/", token=token)
        site.request("POST", f"/api/v1/claims/{claim['id']}/skip/", {"reason": "Grim.", "flag": True}, token)
    expect(page.get_by_role("dialog")).to_contain_text("Someone flagged this image")
    page.keyboard.type(" that goes on\n")
    at_image(page, "3.jpg")
    assert serious_faults(page) == []
    page.keyboard.press("Escape")
    expect(page.locator("#text")).to_have_value("A road in scene 3.")

    page.reload()
    page.get_by_role("button", name="1 refused").click()
    expect(page.locator("#tray")).to_contain_text("Half a thought")
    expect(page.locator("#tray img")).to_have_count(0)
    page.get_by_role("button", name="Send anyway").click()
    saved(page)
    assert dataset.captions() == {}
    review = open_page(site, "rev")
    review.goto(f"{dataset.url}review/?queue=late")
    expect(review.locator(".decision")).to_contain_text("Half a thought")


def test_an_image_that_becomes_blind_comes_again_without_its_suggestion(site, scenes, editor):
    dataset = scenes(images=1)
    page = editor(dataset, claims=1)
    site.python(f"Image.objects.filter(dataset__slug={dataset.slug!r}).update(split='test')")
    expect(page.get_by_role("dialog")).to_contain_text("now captioned blind")
    page.keyboard.press("Escape")
    expect(page.locator("#suggestions")).to_contain_text("captioned blind")
    expect(page.locator("#text")).to_have_value("")


def test_an_input_method_keeps_its_keys_and_its_text(scenes, editor):
    dataset = scenes()
    page = editor(dataset)
    devtools = page.context.new_cdp_session(page)
    devtools.send("Input.imeSetComposition", {"text": "こうえん", "selectionStart": 4, "selectionEnd": 4})
    for key in ("Tab", "Escape", "Enter"):  # They choose and cancel candidates.
        devtools.send(
            "Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": key, "windowsVirtualKeyCode": 229}
        )
    expect(page.locator("#text")).to_have_value("A road in scene 1.こうえん")
    page.locator("#text").focus()
    devtools.send("Input.insertText", {"text": "公園"})
    page.reload()
    expect(page.locator("#text")).to_have_value("A road in scene 1.公園")
    assert dataset.captions() == {}
