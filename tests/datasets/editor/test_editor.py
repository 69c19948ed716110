import random

import pytest
from playwright.sync_api import expect

from datasets.demo.scenes import draw_scene
from datasets.editor.completion import Phrases, continuation, local_phrases
from tests.editor_steps import at_image, rewrite, serious_faults, submit
from tests.live import wait_until

pytestmark = pytest.mark.browser


def test_keys_alone_do_everything(site, scenes, editor):
    dataset = scenes()
    page = editor(dataset)
    keys, box = page.keyboard, page.locator("#text")
    expect(box).to_be_focused()

    keys.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Take that suggestion")
    keys.press("Escape")
    submit(page)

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
    submit(page)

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
def test_the_image_is_large_and_the_suggestions_in_view(width, height, scheme, site, scenes, editor):
    texts = tuple(
        f"Suggestion {n} has as many words as a long caption of a drone photo does." for n in range(5)
    )
    dataset = scenes(suggestions=texts, guidelines="A rule.\n" * 40, glossary="truck: lorry")
    guidelines, token = f"/api/v1/datasets/{dataset.slug}/guidelines/", site.tokens["ann"]
    version = site.request("GET", guidelines, token=token)[1]["version"]
    site.request("POST", f"{guidelines}read/", {"version": version}, token)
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

    submit(page)
    expect(canvas).to_have_css("filter", "blur(48px)")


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
    near += [("zebra", 0.01), ("river", 0.02)]
    typed = [
        text[:end]
        for text in [*chance.sample(texts, 25), *texts[-5:], "zz Zz "]
        for end in range(len(text) + 1)
    ]
    page = open_page(site)
    page.goto("/login/")
    predicted = {"": {"Zebras": 0.9}, "A": {"road": 0.2, "Rook": 0.3}, "An aerial": {"view": 0.5}}
    in_browser = page.evaluate(
        """async ([shared, near, suggestions, typed, predicted]) => {
            const { Phrases, localPhrases, continuation } = await import("/static/editor/completion.js");
            const sources = [localPhrases(near, suggestions), new Phrases().add(shared)];
            return typed.map((text) => continuation(text, sources, new Map(predicted)));
        }""",
        [
            list(map(list, shared)),
            list(map(list, near)),
            texts[:3],
            typed,
            [[key, list(map(list, own.items()))] for key, own in predicted.items()],
        ],
    )
    sources = [local_phrases(near, texts[:3]), Phrases(shared)]
    assert in_browser == [list(continuation(text, sources, predicted)) for text in typed]
    assert sum(map(bool, in_browser)) > len(typed) / 2


def test_the_knowledge_entry_for_a_label_shows_as_text(site, scenes, editor):
    site.python(
        "from captioning.knowledge.services import make_entry, save_entries\n"
        "save_entries(entries=[make_entry('<i>car</i>', ['<b>Four</b> wheels.'], 'Our manual', 'CC0', 3)])"
    )
    page = editor(scenes())
    expect(page.locator("#knowledge")).to_have_text("About <i>car</i><b>Four</b> wheels.Our manual · CC0")
