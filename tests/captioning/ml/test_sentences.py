import pytest

from captioning.ml.sentences import (
    clause_span,
    has_loop,
    has_unknown_name,
    is_bare_list,
    mend_articles,
    phrase_spans,
    quotes_text,
    without_ending,
)


def test_phrases_are_runs_of_content_words():
    text = "Two red cars stand next to a tall, white house."
    assert [text[start:end] for start, end in phrase_spans(text)] == [
        "Two red cars stand",
        "tall",
        "white house",
    ]


@pytest.mark.parametrize(
    ("text", "word", "left"),
    [
        ("A dog runs on the grass with a red ball.", "red", "A dog runs on the grass."),
        ("A dog runs on the grass with a red ball.", "grass", "A dog runs with a red ball."),
        ("A man in a red shirt riding a bike.", "red", "A man riding a bike."),
        ("A brown dog is in front of a pile of wood", "wood", "A brown dog"),
        ("A kitchen with a table, which has fruit.", "fruit", "A kitchen with a table."),
        ("A man is smiling as he points.", "points", "A man is smiling."),
    ],
)
def test_dropping_a_clause_leaves_a_caption(text, word, left):
    start, end = clause_span(text, text.index(word))
    assert text[:start] + text[end:] == left


def test_the_subject_cannot_be_dropped():
    assert clause_span("A brown dog on a lawn.", 2) is None


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("A dog runs on the grass with a red ball.", "A dog runs on the grass."),
        ("A kitchen with a table in it, which has fruit", "A kitchen with a table in it"),
        ("A field with trees beside a road and a few houses", "A field with trees beside a road"),
        ("A dog with a ball.", None),
    ],
)
def test_an_ending_is_cut_only_where_enough_is_left(text, start):
    assert without_ending(text) == start


@pytest.mark.parametrize(
    ("text", "is_list"),
    [
        ("Trees, roads, houses and some objects.", True),
        ("A road, vehicles on the road, trees and the sky.", True),
        ("Trees and some houses.", True),
        ("A bathroom with a toilet, a sink and a bucket.", False),
        ("A man and a woman walk down a street.", False),
        ("A black and white dog.", False),
    ],
)
def test_bare_lists_are_told_from_sentences(text, is_list):
    assert is_bare_list(text) == is_list


@pytest.mark.parametrize(
    ("text", "quotes"),
    [
        ('A sign with "Stop" on it.', True),
        ("A building labeled 'the mosque'.", True),
        ("A sign that says no entry.", True),
        ("A dog's toy lies by the girls' shoes.", False),
    ],
)
def test_the_words_of_a_sign_are_noticed(text, quotes):
    assert quotes_text(text) == quotes


def test_a_name_or_number_must_be_known():
    assert has_unknown_name("A street in Pakistan.", set())
    assert has_unknown_name("An F-16 on a runway.", {"f-22"})
    assert not has_unknown_name("An F-16 on a TV.", {"f-16"})


def test_articles_follow_the_sound_of_the_next_word():
    assert mend_articles("A aerial view of an truck and a F-16.") == "An aerial view of a truck and an F-16."
    assert mend_articles("Gate A opens, and row a is empty.") == "Gate A opens, and row a is empty."


@pytest.mark.parametrize(
    ("text", "loops"),
    [
        ("A road road road.", True),
        ("A car on a road and a car on a road and a car.", True),
        ("A man in a red shirt and a man in a blue shirt.", False),
        ("A very very tall tree.", False),
    ],
)
def test_loops_are_told_from_honest_repeats(text, loops):
    assert has_loop(text) == loops
