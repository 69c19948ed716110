import pytest

from datasets.core.suggestions import SuggestionDraft
from datasets.editor.completion import Phrases, continuation, local_phrases
from datasets.editor.keystrokes import fewest_keys, plain_keys, texts_within_reach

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


def test_a_lone_word_completes_but_does_not_open_a_sentence():
    near = local_phrases([("a", 0.5), ("zebra", 0.5)], [])
    assert next(continuation("A zeb", [near, TEAM])) == "ra "
    assert next(continuation("", [near, TEAM])) == "A "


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
    starts = texts_within_reach([SuggestionDraft(text, "vlm") for text in suggestions])
    assert fewest_keys(caption, starts, [TEAM]) == keys


@pytest.mark.parametrize(
    ("caption", "keys"),
    [
        ("Six geese on a pond.", 3),  # ↓, 1, Enter
        ("Two geese.", 4),  # ↓, ↓, Delete, Enter
        ("Two geese on a pond with reeds.", 2),  # →, Enter
    ],
)
def test_the_ideal_typist_mends_a_doubt_with_its_keys(caption, keys):
    doubts = [
        {"start": 0, "end": 9, "alternatives": ["Six geese"], "clause": None},
        {"start": 15, "end": 19, "alternatives": [], "clause": [9, 19]},
    ]
    suggestion = SuggestionDraft("Two geese on a pond.", "vlm", doubts=doubts, ending=" with reeds.")
    assert fewest_keys(caption, texts_within_reach([suggestion]), [Phrases()]) == keys


def test_with_no_help_nothing_is_saved():
    assert fewest_keys("Two geese.", texts_within_reach([]), [Phrases()]) == plain_keys("Two geese.") == 11


def test_a_suggestion_that_is_only_listed_costs_its_keys():
    starts = texts_within_reach([SuggestionDraft("Two geese.", "vlm", prefill=False)])
    assert fewest_keys("Two geese.", starts, [TEAM]) == 3  # Alt, 1, Enter


def test_a_models_next_word_is_weighed_with_the_phrases():
    predicted = {"A": {"Zebra": 0.7, "red": 0.001, "zoo": 0.1}}
    assert next(continuation("A ", [TEAM], predicted)) == "Zebra "
    assert next(continuation("A zo", [TEAM], predicted)) == "o "
    assert next(continuation("A r", [TEAM], predicted)) == "ed "
    assert fewest_keys("A Zebra", texts_within_reach([]), [TEAM], predicted=predicted) == 3  # Tab, Tab, Enter


def test_a_paragraph_is_completed_a_sentence_at_a_time_with_its_capitals():
    paragraph = Phrases([("It is dry. A dog sits in a field. The sky is blue.", 100)])
    assert "".join(continuation("It is dry. ", [paragraph])) == "A dog sits in a field. "
