import pytest
from playwright.sync_api import expect

from tests.chromium import sign_in
from tests.editor_steps import MARKUP, at_image, open_editor, rewrite, saved, serious_faults

pytestmark = pytest.mark.browser


def test_review_by_keys_and_the_way_back_to_the_author(site, scenes, open_page):
    dataset = scenes(review_percent=100, name=MARKUP, guidelines=MARKUP)
    for text in ["A road in scene 1.", "A wide road in scene 2.", MARKUP, "Four.", "Five."]:
        dataset.write("مريم", text)
    page = open_page(site, "rev")
    page.goto(f"{dataset.url}review/")
    decisions = page.locator(".decision")
    expect(decisions.nth(1).locator("ins")).to_have_text("wide")
    expect(decisions.nth(2)).to_contain_text(MARKUP)
    expect(decisions.nth(2).locator("bdi")).to_have_text("مريم")
    expect(page.locator(".sidebar-title")).to_have_text(MARKUP)
    assert serious_faults(page) == []

    for keys in ["a", "e", " Fixed.", "\n", "r", MARKUP, "\n"]:
        page.keyboard.type(keys)
    expect(page.locator(".decided")).to_have_count(3)
    page.keyboard.press("Shift+A")
    expect(page.get_by_text("Approved 2 captions.")).to_be_visible()
    assert dataset.captions()["2.jpg"] == ["A wide road in scene 2. Fixed."]

    author = open_page(site, "مريم")
    author.goto(f"{dataset.url}guidelines/")
    with author.expect_navigation():
        author.get_by_role("button", name="I have read them").click()
    open_editor(author, dataset, claims=2)
    at_image(author, "3.jpg")
    expect(author.locator("#context")).to_have_text(f"Returned to you: {MARKUP}")
    expect(author.locator("#text")).to_have_value(MARKUP)
    expect(author.locator("#reference")).to_contain_text(MARKUP)
    assert author.locator("b").count() == 0
    rewrite(author, "Reworked by its author.")
    author.keyboard.press("Enter")
    saved(author)
    page.reload()
    expect(decisions).to_contain_text("Reworked by its author.")


def test_returned_work_comes_before_the_images_still_held(site, scenes, editor, open_page):
    dataset = scenes(review_percent=100)
    dataset.write("ann", "As first written.")
    author = editor(dataset)
    at_image(author, "2.jpg")
    page = open_page(site, "rev")
    page.goto(f"{dataset.url}review/")
    expect(page.locator(".decision")).to_be_focused()
    assert page.evaluate("scrollY") == 0
    page.keyboard.type("rSay more.\n")
    expect(page.get_by_text("Nothing waits here")).to_be_visible()
    author.reload()
    expect(author.locator("#context")).to_have_text("Returned to you: Say more.")
    at_image(author, "1.jpg")


def test_a_reviewers_fix_of_a_changed_caption_shows_both_texts(site, scenes, open_page):
    dataset = scenes(review_percent=100)
    caption = dataset.write("ann", "As first written.")
    page = open_page(site, "rev")
    page.goto(f"{dataset.url}review/")
    author = open_page(site, "ann")
    author.goto(f"/captions/{caption['id']}/")
    author.get_by_label("Caption", exact=True).fill("Changed by its author.")
    author.get_by_role("button", name="Save").click()
    expect(author.get_by_text("The caption is saved.")).to_be_visible()

    page.keyboard.type("e Fixed.\n")
    expect(page.locator(".decision [role=alert]")).to_contain_text("ann changed this caption")
    expect(page.locator(".caption-text")).to_have_text("Changed by its author.")
    expect(page.get_by_label("Your text")).to_have_value("As first written. Fixed.")


def test_approving_the_page_overrules_no_open_fix_and_no_failed_decision(site, scenes, open_page):
    dataset = scenes(review_percent=100)
    for text in ["One.", "Two.", "Three."]:
        dataset.write("ann", text)
    page, held = open_page(site, "rev"), []
    page.route("**/decide/", lambda route: held.append(route))
    page.goto(f"{dataset.url}review/")
    approve, decisions = page.get_by_role("button", name="Approve this page"), page.locator(".decision")
    page.keyboard.type("e Fixed.")
    approve.click()
    expect(page.locator("#unfinished")).to_be_visible()
    expect(decisions.first.get_by_label("Your text")).to_have_value("One. Fixed.")
    decisions.first.get_by_role("button", name="Cancel").click()

    def delete_and_approve():
        with page.expect_request("**/decide/"):
            page.keyboard.press("d")
        approve.click()
        return held.pop()

    delete_and_approve().abort()
    expect(page.locator("#unsaved")).to_be_visible()
    expect(decisions.first).to_be_focused()
    expect(decisions).to_have_count(3)
    delete_and_approve().continue_()
    expect(page.get_by_text("Approved 2 captions.")).to_be_visible()
    assert dataset.captions() == {"2.jpg": ["Two."], "3.jpg": ["Three."]}


def test_typed_text_outlives_an_expired_sign_in(site, scenes, open_page):
    dataset = scenes()
    caption, page = dataset.write("ann", "One."), open_page(site, "rev")
    page.goto(f"{dataset.url}review/?queue=all")
    page.context.clear_cookies(name="moco_session")
    page.keyboard.type("rSay more.\n")
    sign_in(page, "rev")
    expect(page.get_by_label("Comment for the author")).to_have_value("Say more.")
    expect(page.get_by_text("it is not saved yet")).to_be_visible()

    page.goto(f"/captions/{caption['id']}/")
    box = page.get_by_label("Caption", exact=True)
    box.fill("One,  and more.")
    page.context.clear_cookies(name="moco_session")
    page.get_by_role("button", name="Save").click()
    sign_in(page, "rev")
    expect(box).to_have_value("One,  and more.")
    page.get_by_role("button", name="Save").click()
    expect(box).to_have_value("One, and more.")
    expect(page.get_by_text("it is not saved yet")).to_have_count(0)


def test_a_double_press_excludes_one_flagged_image(site, scenes, open_page):
    dataset = scenes(images=3)
    images = f"Image.objects.filter(dataset__slug={dataset.slug!r})"
    site.python(
        f"for image in {images}: image.flags.create(user=User.objects.get(username='ann'), reason='Dark.')"
    )
    page = open_page(site, "rev")
    page.goto(f"/datasets/{dataset.slug}/review/flagged/")
    page.keyboard.press("x")
    expect(page.get_by_text("is excluded. You can undo")).to_be_visible()
    page.wait_for_load_state()

    # A real key's time would depend on how busy the machine is.
    press = """(milliseconds) => {
        const event = new KeyboardEvent("keydown", { key: "x", bubbles: true, cancelable: true });
        Object.defineProperty(event, "timeStamp", { value: milliseconds });
        return !document.querySelector(".decision").dispatchEvent(event);
    }"""
    assert not page.evaluate(press, 200)
    assert page.evaluate(press, 1000)
    expect(page.locator(".decision")).to_have_count(1)
    assert site.python(f"print({images}.filter(excluded=True).count())") == 2
