import pytest
from playwright.sync_api import expect

from tests.chromium import sign_in
from tests.editor_steps import (
    MARKUP,
    at_image,
    end_all_claims,
    open_editor,
    rewrite,
    saved,
    serious_faults,
    submit,
)
from tests.live import wait_until

pytestmark = pytest.mark.browser


def test_text_survives_a_reload_and_a_closed_tab(site, scenes, editor):
    dataset = scenes()
    page = editor(dataset)
    rewrite(page, "Half a thou")
    page.reload()
    expect(page.locator("#text")).to_have_value("Half a thou")
    page.keyboard.type("ght")
    page.close()
    end_all_claims(site, dataset)

    page = page.context.new_page()
    page.goto(dataset.editor)
    expect(page.locator("#text")).to_have_value("Half a thought")
    submit(page)
    assert wait_until(dataset.captions) == {"1.jpg": ["Half a thought"]}


def test_text_survives_an_expired_login(scenes, editor):
    dataset = scenes()
    page = editor(dataset)
    page.context.clear_cookies()
    rewrite(page, "Sent while signed out.")
    page.keyboard.press("Enter")
    rewrite(page, "Still being typed")
    expect(page.locator("#status")).to_have_text("Signed out: 1 kept on this device")
    page.get_by_role("link", name="Sign in again").click()
    sign_in(page, "ann")
    expect(page.locator("#text")).to_have_value("Still being typed")
    assert wait_until(dataset.captions) == {"1.jpg": ["Sent while signed out."]}


def test_text_survives_a_server_restart(site, scenes, editor):
    dataset = scenes()
    page = editor(dataset)
    site.stop()
    try:
        submit(page)
        submit(page)
        expect(page.locator("#status")).to_have_text("Offline: 2 kept on this device")
    finally:
        site.start("--no-workers")
    saved(page)
    assert list(dataset.captions()) == ["1.jpg", "2.jpg"]


def test_text_survives_ten_minutes_offline_even_when_its_slot_goes(site, scenes, open_page):
    dataset = scenes(captions_per_image=1)
    page = open_page(site, "ann")
    page.clock.install()
    open_editor(page, dataset)
    at_image(page, "1.jpg")
    page.context.set_offline(True)
    for number in (1, 2, 3):
        rewrite(page, f"Written offline {number}.")
        page.keyboard.press("Enter")
    page.clock.run_for("10:00")
    expect(page.locator("#status")).to_have_text("Offline: 3 kept on this device")
    end_all_claims(site, dataset)
    dataset.write("مريم", "Someone else was first.")

    page.context.set_offline(False)
    saved(page)
    expect(page.locator("#toast")).to_contain_text("kept for a reviewer")
    at_image(page, "4.jpg")
    assert list(dataset.captions().values()) == [
        ["Someone else was first."],
        ["Written offline 2."],
        ["Written offline 3."],
    ]
    review = open_page(site, "rev")
    review.goto(f"{dataset.url}review/?queue=late")
    expect(review.locator(".decision")).to_contain_text("Written offline 1.")


def test_a_submit_whose_answer_is_lost_is_saved_once(site, scenes, open_page):
    dataset = scenes()
    page = open_page(site, "ann")
    statuses, is_losing = [], True

    def relay(route):
        answer = route.fetch()
        statuses.append(answer.status)
        route.abort() if is_losing else route.fulfill(response=answer)

    # Before the editor loads: in an open page, a request can leave before a new route has taken effect.
    page.route("**/submit/", relay)
    open_editor(page, dataset)
    submit(page)
    expect(page.locator("#status")).to_have_text("Offline: 1 kept on this device")
    assert dataset.captions() == {"1.jpg": ["A road in scene 1."]}
    is_losing = False
    saved(page)
    assert dataset.captions() == {"1.jpg": ["A road in scene 1."]}
    assert (statuses[0], set(statuses[1:])) == (201, {200})


def test_a_submit_is_sent_again_while_the_database_is_busy(site, scenes, open_page):
    dataset, page = scenes(), open_page(site, "ann")
    page.route("**/submit/", lambda route: route.fulfill(status=503, json={"detail": "It is busy."}))
    open_editor(page, dataset)
    submit(page)
    expect(page.locator("#status")).to_have_text("Offline: 1 kept on this device")
    page.unroute("**/submit/")
    saved(page)
    assert dataset.captions() == {"1.jpg": ["A road in scene 1."]}


def test_a_refused_caption_waits_in_the_tray(scenes, editor):
    dataset = scenes()
    page = editor(dataset)
    dataset.write("مريم", MARKUP)
    rewrite(page, MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator("#open-tray")).to_have_text("1 refused")
    expect(page.locator("#status")).to_have_text("Not all saved")

    page.reload()
    at_image(page, "2.jpg")
    page.keyboard.press("Alt+t")
    expect(page.locator("#tray")).to_contain_text("already has that caption")
    expect(page.locator("#tray")).to_contain_text(MARKUP)
    assert serious_faults(page) == []
    page.keyboard.press("Enter")
    expect(page.locator("#text")).to_have_value(MARKUP)
    rewrite(page, "Said another way.")
    page.keyboard.press("Enter")
    saved(page)
    assert dataset.captions() == {"1.jpg": [MARKUP, "Said another way."]}


def test_a_second_tab_takes_over_with_the_text(scenes, editor):
    dataset = scenes()
    first = editor(dataset)
    rewrite(first, "Begun in one tab")
    second = first.context.new_page()
    second.goto(dataset.editor)
    expect(first.get_by_role("dialog")).to_contain_text("open in another tab")
    expect(second.locator("#text")).to_have_value("Begun in one tab")
    second.keyboard.type(", ended in another.")
    second.keyboard.press("Enter")
    saved(second)

    first.get_by_role("link", name="Continue here").click()
    at_image(first, "2.jpg")
    assert dataset.captions() == {"1.jpg": ["Begun in one tab, ended in another."]}
