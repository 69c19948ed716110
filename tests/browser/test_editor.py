import random

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from datasets.annotation.completion import Phrases, continuation, local_phrases
from datasets.demo.scenes import draw_scene
from tests.chromium import sign_in
from tests.live import wait_until

pytestmark = pytest.mark.browser
MARKUP = "<img src=x onerror=alert(1)> <b>bold</b> שלום עולם"


def rewrite(page, text):
    page.keyboard.press("Escape")
    page.keyboard.type(text)


def at_image(page, name):
    expect(page.locator("#image-name")).to_have_text(name)


def saved(page):
    expect(page.locator("#status")).to_have_text("Saved")


def serious_faults(page):
    violations = Axe().run(page).response["violations"]
    return [
        (each["id"], each["nodes"][0]["html"])
        for each in violations
        if each["impact"] in ("serious", "critical")
    ]


def end_all_claims(site, dataset):
    site.python(
        "from datasets.annotation.claims import end_claims\n"
        f"end_claims(claims=Claim.objects.filter(dataset__slug={dataset.slug!r}))"
    )


def test_keys_alone_do_everything(site, scenes, editor):
    dataset = scenes()
    page = editor(dataset)
    keys, box = page.keyboard, page.locator("#text")
    expect(box).to_be_focused()

    keys.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Take that suggestion")
    keys.press("Escape")
    keys.press("Enter")

    at_image(page, "2.jpg")
    keys.press("Alt+2")
    keys.type(" Tall ones?")
    keys.press("Enter")

    at_image(page, "3.jpg")
    keys.press("Escape")
    keys.press("Control+z")
    expect(box).to_have_value("A road in scene 3.")
    rewrite(page, "My own words here.")
    keys.press("Enter")

    at_image(page, "4.jpg")
    keys.press("Alt+s")
    keys.press("Enter")
    at_image(page, "5.jpg")
    keys.press("Alt+f")
    keys.type("Too dark")
    keys.press("Enter")

    at_image(page, "6.jpg")
    keys.type(" Begun.")
    keys.press("Alt+b")
    expect(page.locator("#recent .choice")).to_have_count(3)
    keys.press("ArrowDown")
    keys.press("Enter")
    at_image(page, "2.jpg")
    rewrite(page, "Amended after going back.")
    keys.press("Enter")
    expect(box).to_have_value("A road in scene 6. Begun.")
    keys.press("Enter")

    expect(page.locator("#cover")).to_contain_text("You have done all that you may")
    assert dataset.captions() == {
        "1.jpg": ["A road in scene 1."],
        "2.jpg": ["Amended after going back."],
        "3.jpg": ["My own words here."],
        "6.jpg": ["A road in scene 6. Begun."],
    }
    origins, flags = site.python(
        f"rows = dict(image__dataset__slug={dataset.slug!r})\n"
        "print(json.dumps([[c.origin for c in Caption.objects.filter(**rows).order_by('id')],"
        " [f.reason for f in Flag.objects.filter(**rows)]]))"
    )
    assert origins == ["suggestion_accepted", "suggestion_edited", "typed", "suggestion_edited"]
    assert flags == ["Too dark"]


def test_enter_during_composition_does_not_submit(scenes, editor):
    dataset = scenes()
    page = editor(dataset)
    page.keyboard.press("Escape")
    devtools = page.context.new_cdp_session(page)
    devtools.send("Input.imeSetComposition", {"text": "gongyuan", "selectionStart": 8, "selectionEnd": 8})
    devtools.send(
        "Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13}
    )
    devtools.send("Input.insertText", {"text": "公园"})
    at_image(page, "1.jpg")
    page.keyboard.press("Enter")
    assert wait_until(dataset.captions) == {"1.jpg": ["公园"]}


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
    page.keyboard.press("Enter")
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
        page.keyboard.press("Enter")
        page.keyboard.press("Enter")
        expect(page.locator("#status")).to_have_text("Offline: 2 kept on this device")
    finally:
        site.start("--no-workers")
    saved(page)
    assert list(dataset.captions()) == ["1.jpg", "2.jpg"]


def test_text_survives_ten_minutes_offline_even_when_its_slot_goes(site, scenes, open_page):
    dataset = scenes(captions_per_image=1)
    page = open_page(site, "ann")
    page.clock.install()
    page.goto(dataset.editor)
    page.wait_for_load_state("networkidle")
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


def test_a_submit_whose_answer_is_lost_is_saved_once(scenes, editor):
    dataset = scenes()
    page = editor(dataset)
    page.route("**/submit/", lambda route: (route.fetch(), route.abort()), times=1)
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_contain_text("Offline")
    saved(page)
    assert dataset.captions() == {"1.jpg": ["A road in scene 1."]}


def test_a_refused_caption_waits_in_the_tray(scenes, editor):
    dataset = scenes()
    page = editor(dataset)
    dataset.write("مريم", MARKUP)
    rewrite(page, MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator("#open-tray")).to_have_text("1 refused")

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


def test_checks_while_typing(scenes, editor):
    dataset = scenes(glossary="truck: lorry", max_words=8)
    dataset.write("مريم", "A red truck on a muddy road.")
    page = editor(dataset)
    checks = page.locator("#checks")
    rewrite(page, "A red")
    expect(checks).to_contain_text("Short")
    page.keyboard.type(" lorry on a muddy raod.")
    expect(checks).to_contain_text("Write “truck”, not “lorry”")
    expect(checks).to_contain_text("“raod” may be “road”")
    page.keyboard.press("Alt+a")
    page.keyboard.press("Alt+a")
    expect(checks).to_contain_text("already has that caption")
    page.keyboard.press("Enter")
    at_image(page, "1.jpg")
    page.keyboard.type(" Today, on a road.")
    expect(checks).to_contain_text("Close to a caption it has")
    expect(checks).to_contain_text("Long")


@pytest.mark.parametrize(("width", "height", "scheme"), [(1280, 720, "light"), (768, 1024, "dark")])
def test_the_image_is_large_and_the_suggestions_in_view(width, height, scheme, scenes, editor):
    texts = tuple(
        f"Suggestion {n} has as many words as a long caption of a drone photo does." for n in range(5)
    )
    dataset = scenes(suggestions=texts, guidelines="A rule.\n" * 40, glossary="truck: lorry")
    page = editor(dataset, viewport={"width": width, "height": height}, color_scheme=scheme)
    for part in [page.locator("#text"), *page.locator("#suggestions button").all()]:
        expect(part).to_be_in_viewport(ratio=0.99)
    image = page.locator("#canvas img").bounding_box()
    assert image["width"] * image["height"] > 0.38 * width * height
    assert serious_faults(page) == []


def test_zoom_pan_brightness_boxes_and_blur(scenes, editor):
    page = editor(scenes(blur_images=True))
    image, canvas = page.locator("#canvas img"), page.locator("#canvas")
    expect(canvas).to_have_css("filter", "blur(48px)")
    page.locator("#stage").click()
    expect(canvas).to_have_css("filter", "none")
    expect(page.locator("#text")).to_be_focused()

    fitted = image.bounding_box()
    page.keyboard.press("Alt+=")
    zoomed = image.bounding_box()
    assert zoomed["width"] == pytest.approx(1.5 * fitted["width"], abs=1)
    page.keyboard.press("Alt+l")
    assert image.bounding_box()["x"] == pytest.approx(zoomed["x"] - 90, abs=1)
    page.keyboard.press("Alt+.")
    expect(image).to_have_css("filter", "brightness(1.1) contrast(1)")
    page.keyboard.press("Alt+x")
    expect(canvas.get_by_text("<i>car</i>")).to_be_visible()

    page.keyboard.press("Enter")
    expect(canvas).to_have_css("filter", "blur(48px)")


def test_review_by_keys_and_the_way_back_to_the_author(site, scenes, editor, open_page):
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

    author = editor(dataset, "مريم")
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


def test_tab_takes_a_word_and_the_arrow_the_rest_even_offline(scenes, editor):
    dataset = scenes(captions_per_image=1, suggestions=())
    dataset.write("مريم", "Two trucks stand on a muddy road.")
    page = editor(dataset)
    page.context.set_offline(True)
    page.keyboard.type("Two tr")
    expect(page.locator("#mirror span")).to_contain_text("ucks stand")
    page.keyboard.press("Tab")
    expect(page.locator("#text")).to_have_value("Two trucks ")
    rest = page.locator("#mirror span").text_content()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#text")).to_have_value(f"Two trucks {rest}")
    assert rest.startswith("stand on")


def test_a_blind_image_gets_no_help(scenes, editor):
    dataset = scenes(captions_per_image=1, blind_splits=["unassigned"])
    dataset.write("مريم", "Two trucks stand on a muddy road.")
    page = editor(dataset)
    page.keyboard.type("Two tr")
    expect(page.locator("#suggestions")).to_contain_text("captioned blind")
    expect(page.locator("#mirror")).to_have_text("Two tr")


def test_the_browser_and_the_replay_complete_alike(site, open_page):
    chance = random.Random(0)
    texts = [text for seed in range(40) for text in draw_scene(seed).captions]
    texts += ["一只狗在公园里", "一只猫 on a mat", "Café near the CAFÉ 😀 straße", "a  b", "שלום עולם"]
    shared = [(text, chance.randint(1, 4)) for text in texts]
    near = [(text, round(chance.random() / 10, 6)) for text in chance.sample(texts, 20)]
    typed = [
        text[:end]
        for text in [*chance.sample(texts, 25), *texts[-5:], "zz Zz "]
        for end in range(len(text) + 1)
    ]
    page = open_page(site)
    page.goto("/login/")
    in_browser = page.evaluate(
        """async ([shared, near, suggestions, typed]) => {
            const { Phrases, localPhrases, continuation } = await import("/static/editor/completion.js");
            const sources = [localPhrases(near, suggestions), new Phrases().add(shared)];
            return typed.map((text) => continuation(text, sources));
        }""",
        [list(map(list, shared)), list(map(list, near)), texts[:3], typed],
    )
    sources = [local_phrases(near, texts[:3]), Phrases(shared)]
    assert in_browser == [list(continuation(text, sources)) for text in typed]
    assert sum(map(bool, in_browser)) > len(typed) / 2


def test_the_knowledge_entry_for_a_label_shows_as_text(site, scenes, editor):
    site.python(
        "from captioning.knowledge.store import make_entry, save_entries\n"
        "save_entries(entries=[make_entry('<i>car</i>', ['<b>Four</b> wheels.'], 'Our manual', 'CC0', 3)])"
    )
    page = editor(scenes())
    expect(page.locator("#knowledge")).to_have_text("About <i>car</i><b>Four</b> wheels.Our manual · CC0")
