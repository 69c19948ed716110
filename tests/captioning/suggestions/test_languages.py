"""Paragraphs, and datasets that are not in English."""

import pytest

from captioning.learning.jobs import keep_learning
from captioning.ml.sentences import split_sentences
from datasets.core.languages import looks_english
from datasets.core.services import change_settings
from datasets.models import Suggestion
from tests.captioning.suggestions.test_checking import offered

pytestmark = pytest.mark.usefixtures("tiny_vlm", "distinct_sentences")


def test_a_paragraph_is_checked_by_the_sentence_and_starts_with_those_that_passed(
    dataset, add_image, annotator, model
):
    change_settings(dataset=dataset, style="paragraph")
    add_image()
    true = ["Water runs past the reeds.", "Two ducks swim under a bridge."]
    false = "A heron stands beside a red barn."
    checked = model(f"{true[0]} {false} {true[1]} Overall, the mood is calm. And then a", wrong=["red"])
    claim = offered(dataset, annotator)
    assert sorted(checked) == sorted([*true, false])
    assert claim["prefill"] == " ".join(true)
    fuller = claim["suggestions"][1]
    assert not fuller["prefill"]
    assert [fuller["text"][doubt["start"] : doubt["end"]] for doubt in fuller["doubts"]] == [false]


def test_english_is_never_offered_for_german(dataset, add_image, annotator, admin, model, signed_in):
    image = add_image()
    image.labels.create(name="heron")
    model("Water runs past the reeds.")
    keep_learning()
    assert Suggestion.objects.exists()
    change_settings(dataset=dataset, language="de")
    assert offered(dataset, annotator)["suggestions"] == []
    assert "cannot write German" in signed_in(admin).get("/datasets/fields/suggestions/").text


def test_sentences_are_split_in_any_script():
    text = "# Scene\n1. Dr. X is 3.5 m away. 犬がいる。猫もいる。هل هذا كلب؟ Cut of"
    assert split_sentences(text)[-3:] == ["犬がいる。", "猫もいる。", "هل هذا كلب؟"]
    assert split_sentences("It is 3.5 m wide. A U.S. flag flies.") == [
        "It is 3.5 m wide.",
        "A U.S. flag flies.",
    ]
    assert split_sentences("Dort liegen ca. zehn Äpfel.") == ["Dort liegen ca. zehn Äpfel."]
    assert split_sentences("یہ کتا ہے۔ وہ بلی ہے۔\nมีสุนัข") == ["یہ کتا ہے۔", "وہ بلی ہے۔", "มีสุนัข"]


@pytest.mark.parametrize(
    ("text", "is_english"),
    [("Dog running across green grass.", True), ("Ein Hund rennt über das Gras.", False)],
)
def test_english_is_recognised_without_its_small_words(text, is_english):
    assert looks_english(text) == is_english
