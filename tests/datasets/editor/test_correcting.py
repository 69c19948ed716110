"""Mending a suggestion in the editor: its underlines, its ending, the labels, and the team's rules."""

import pytest
from playwright.sync_api import expect

from tests.editor_steps import at_image, rewrite, serious_faults, submit

pytestmark = pytest.mark.browser
TEXT = "🚗 Two cars on a road beside a red barn."
DOUBTS = [
    {"start": 2, "end": 10, "alternatives": ["Three cars", "Four cars"], "clause": None},
    {"start": 28, "end": 38, "alternatives": ["an orange barn"], "clause": [20, 38]},
]


@pytest.fixture
def doubted(site, scenes):
    def make(text=TEXT, doubts=DOUBTS, ending="", **settings):
        dataset = scenes(suggestions=[text], **settings)
        rows = f"Suggestion.objects.filter(image__dataset__slug={dataset.slug!r})"
        site.python(f"{rows}.update(doubts={doubts!r}, ending={ending!r}, confidence=0.75, log_odds=1)")
        return dataset

    return make


def test_keys_select_a_doubt_take_an_alternative_and_drop_a_clause(doubted, editor):
    dataset = doubted()
    page = editor(dataset)
    keys, box, marks = page.keyboard, page.locator("#text"), page.locator("#marks mark")
    expect(marks).to_have_text(["Two cars", "a red barn"])
    expect(page.locator("#suggestions")).to_contain_text("often true · from a similar image")

    keys.press("ArrowDown")
    expect(page.locator("#doubts button")).to_have_text(["1 Three", "2 Four"])
    assert serious_faults(page) == []
    keys.press("1")
    expect(marks).to_have_text(["a red barn"])
    keys.press("ArrowDown")
    keys.press("Delete")
    expect(box).to_have_value("🚗 Three cars on a road.")
    keys.press("Control+z")
    expect(marks).to_have_text(["a red barn"])
    page.reload()
    expect(marks).to_have_text(["a red barn"])

    keys.press("ArrowDown")
    keys.press("Escape")  # It leaves the phrase, and does not clear the box.
    keys.press("ArrowDown")
    keys.type("4 sheds")
    keys.press("Enter")
    at_image(page, "2.jpg")
    expect(page.locator("#status")).to_have_text("Saved")
    assert dataset.captions() == {"1.jpg": ["🚗 Three cars on a road beside 4 sheds."]}


def test_a_finger_can_do_the_same(doubted, editor):
    page = editor(doubted(), has_touch=True, is_mobile=True, viewport={"width": 390, "height": 800})
    page.get_by_role("button", name="a red barn", exact=True).tap()
    page.get_by_role("button", name="Drop “beside a red barn”").tap()
    page.get_by_role("button", name="Two cars", exact=True).tap()
    page.get_by_role("button", name="Four cars").tap()
    expect(page.locator("#text")).to_have_value("🚗 Four cars on a road.")


def test_an_ending_is_grey_until_it_is_taken(doubted, editor):
    dataset = doubted("Two cars on a road.", [], " with a red barn.")
    page = editor(dataset)
    expect(page.locator("#mirror span")).to_have_text("with a red barn.")
    submit(page)
    at_image(page, "2.jpg")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#text")).to_have_value("Two cars on a road with a red barn.")
    assert dataset.captions() == {"1.jpg": ["Two cars on a road."]}


def test_a_blind_image_has_no_marks(site, doubted, editor):
    page = editor(doubted(blind_splits=["unassigned"]))
    rewrite(page, TEXT)
    expect(page.locator("#marks mark, #doubts button")).to_have_count(0)


def test_labels_avoided_phrases_and_the_teams_usual_length(site, doubted, editor):
    dataset = doubted(avoided_phrases="an aerial view of")
    site.python(
        f"image = Image.objects.filter(dataset__slug={dataset.slug!r}).last()\n"
        "for n in range(20): image.captions.create(text=f'One two three four five six seven eight nine {n}')"
    )
    page = editor(dataset)
    rewrite(page, "An aerial view of one road beside a")
    page.locator("#labels").get_by_role("button", name="<i>car</i>").click()
    expect(page.locator("#checks")).to_contain_text("Avoid “an aerial view of”")
    page.keyboard.press("Alt+a")
    expect(page.locator("#text")).to_have_value("One road beside a <i>car</i>")
    expect(page.locator("#checks")).to_contain_text("usually have about 10 words")
