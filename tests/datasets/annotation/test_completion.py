import pytest

from datasets.annotation.completion import Phrases, continuation, local_phrases
from datasets.annotation.keystrokes import fewest_keys, plain_keys

TEAM = Phrases([("A red truck on a road.", 50), ("A river with boats.", 30), ("一只狗在公园里", 10)])


@pytest.mark.parametrize(
    ("typed", "grey"),
    [
        ("A re", "d truck on a road. "),
        ("a RI", "ver with boats. "),
        ("A red", " truck on a road. "),
        ("一只狗", "在公园里"),
        ("A zebr", ""),
        ("A red truck on a road. ", ""),
    ],
)
def test_the_grey_text_continues_what_is_typed(typed, grey):
    assert "".join(continuation(typed, [TEAM])) == grey


def test_similar_images_outweigh_the_dataset():
    near = local_phrases([("A river with boats.", 1.0)], [])
    assert next(continuation("A r", [TEAM])) == "ed "
    assert next(continuation("A r", [near, TEAM])) == "iver "


@pytest.mark.parametrize(
    ("caption", "suggestions", "keys"),
    [
        ("Two geese.", ["Two geese."], 1),  # Enter
        ("Two geese.", ["Something else entirely.", "Two geese."], 3),  # Alt, 2, Enter
        ("Two geese!", ["Two geese."], 3),  # Backspace, !, Enter
        ("Zoo.", ["Something else entirely."], 6),  # Esc, four characters, Enter
        ("A red truck on a road.", [], 2),  # →, Enter
        ("A river with boats.", [], 5),  # Tab, r, i, →, Enter
    ],
)
def test_the_ideal_typist_pays_for_every_key(caption, suggestions, keys):
    assert fewest_keys(caption, suggestions, [TEAM], prefill="".join(suggestions[:1])) == keys


def test_with_no_help_nothing_is_saved():
    assert fewest_keys("Two geese.", [], [Phrases()]) == plain_keys("Two geese.") == 11


def test_a_suggestion_that_is_only_listed_costs_its_keys():
    assert fewest_keys("Two geese.", ["Two geese."], [TEAM]) == 3  # Alt, 1, Enter


def test_a_models_next_word_is_weighed_with_the_phrases():
    predicted = {"A": {"Zebra": 0.7, "red": 0.001, "zoo": 0.1}}
    assert next(continuation("A ", [TEAM], predicted)) == "Zebra "
    assert next(continuation("A zo", [TEAM], predicted)) == "o "
    assert next(continuation("A r", [TEAM], predicted)) == "ed "
    assert fewest_keys("A Zebra", [], [TEAM], predicted=predicted) == 3  # Tab, Tab, Enter
