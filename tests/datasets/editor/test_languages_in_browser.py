"""The editor in other scripts, and with paragraphs."""

import pytest
from playwright.sync_api import expect

from moco_common.languages import count_words
from tests.editor_steps import at_image, saved, submit

pytestmark = pytest.mark.browser


@pytest.mark.parametrize(
    ("language", "text", "words", "direction", "query"),
    [
        ("ar", "سيارة حمراء على طريق ترابي ، قرب الأشجار.", 7, "rtl", "طريق"),
        ("ja", "赤い車が田舎の道を走っている。", 7, "ltr", "田舎"),
        ("de", "Ein rotes Auto fährt über die Straße.", 7, "ltr", "strasse"),
    ],
)
def test_it_is_typed_counted_and_found(scenes, editor, language, text, words, direction, query):
    dataset = scenes(suggestions=(), language=language)
    page = editor(dataset, "rev")
    page.keyboard.insert_text(text)
    assert count_words(text) == words
    expect(page.locator("#words")).to_have_text(f"{words} words")
    expect(page.locator("#checks")).to_be_empty()
    expect(page.locator("#text")).to_have_css("direction", direction)
    submit(page)
    at_image(page, "2.jpg")
    saved(page)
    assert dataset.captions() == {"1.jpg": [text]}
    page.goto(f"{dataset.url}images/?q={query}")
    expect(page.locator("main a[data-view]")).to_have_count(1)


def test_a_paragraph_has_lines_and_a_key_drops_a_sentence(scenes, editor):
    suggestion = "A road is 3.5 m wide. A cat sleeps. Trees stand by it."
    dataset = scenes(suggestions=[suggestion], style="paragraph", max_words=200)
    page = editor(dataset)
    box = page.locator("#text")
    expect(box).to_have_value(suggestion)
    box.evaluate("box => box.setSelectionRange(26, 26)")
    page.keyboard.press("Alt+o")
    expect(box).to_have_value("A road is 3.5 m wide. Trees stand by it.")
    page.keyboard.press("Control+End")
    page.keyboard.press("Enter")
    page.keyboard.type("The sky is clear.")
    expect(page.locator("#submit")).to_have_attribute("aria-disabled", "false")
    page.keyboard.press("Control+Enter")
    at_image(page, "2.jpg")
    saved(page)
    assert dataset.captions() == {"1.jpg": ["A road is 3.5 m wide. Trees stand by it.\nThe sky is clear."]}


def test_a_selected_sentence_is_dropped_where_no_space_comes_before_it(scenes, editor):
    page = editor(scenes(suggestions=["犬が走っている。猫が寝ている。"], style="paragraph", language="ja"))
    box = page.locator("#text")
    expect(box).to_have_value("犬が走っている。猫が寝ている。")
    box.evaluate("box => box.setSelectionRange(8, 15)")
    page.keyboard.press("Alt+o")
    expect(box).to_have_value("犬が走っている。")
