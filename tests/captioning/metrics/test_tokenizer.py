import json
import random

from captioning.metrics import tokenize

WRITTEN = [
    "A \"big\" dog's (red) [x] {y} <b> ball, isn't it?! Yes!! wow... a -- b --- c ----- d",
    "This image includes an F/A-18 Hornet aircraft.",
    "F/A-18E/F and/or 1/2 3 1/2 a/b/c/d black/white-striped w/ w/o 12/25/2020 24/7 MiG-31 Su-57.",
    "can't won't cannot gonna wanna 'tis DON'T I'm we'll they've he'd you're dont y'all o'clock O'Neil ma'am",
    "rock 'n' roll rock'n'roll '90s 1990's '99 'em 'til 'cause dogs' 'a dog' 'stop' l'eau",
    "Mr. Smith St. Louis U.S. a.m. e.g. etc. vs. No. 5 no. fig. 3 Inc. Jan. ft. in. Mass. mass. T.V. tv.",
    "1,000 3.5 .5 5. 10:30am 3.5mm 5-6 -5 +5 $5.00 5% 5th #1 £5 €5 5¢ 20°C 5x5 5'10\" 1.2.3 ½ 1½ m²",
    "café naïve São Über ÉCOLE cafe\u0301 “curly” ‘single’ it’s isn’t — – … « » 中文 русский 😀 a😀b",
    "dog.cat dog,cat dog;cat dog:cat dog!cat dog.The",
    "a_b a__b a- -a a--b a-b-c a&b AT&T &amp; * ** = + | ||| \\ //",
    "http://example.com/b?c=1 www.example.com a@example.com #tag @home :) ;-) C++ a+b",
    "a dog., a cat.; plan A. The end. plan a. the x. b.",
    "3.5-inch 1,000-foot U.S.-made anti-U.S. x-ray T-shirt 555-123-4567 (555) 123-4567",
    "  leading,\ttabs\xa0and  trailing , . ",
    "",
    "...",
]


def test_everyday_caption():
    assert tokenize("A man's F-16 (grey), isn't it?") == [
        "a",
        "man",
        "'s",
        "f-16",
        "-lrb-",
        "grey",
        "-rrb-",
        "is",
        "n't",
        "it",
    ]


def test_every_kind_of_line_break_is_a_space():
    assert tokenize("a\rb\nc\u2028d\x85e\vf") == list("abcdef")


def test_written_cases_equal_the_ptb_tokenizer(ptb_tokens):
    assert [tokenize(text) for text in WRITTEN] == ptb_tokens(WRITTEN)


def test_random_joins_of_hard_words_equal_the_ptb_tokenizer(ptb_tokens):
    words = " ".join(WRITTEN).split()
    chance = random.Random(0)
    joints = [" ", " ", "", ". ", ", ", "-", "/"]
    texts = ["".join(chance.choice(words) + chance.choice(joints) for _ in range(3)) for _ in range(3000)]
    assert [tokenize(text) for text in texts] == ptb_tokens(texts)


def test_real_captions_equal_the_ptb_tokenizer(real_data, ptb_tokens):
    captions = []

    def collect(entry):
        captions.extend(entry[key] for key in ("caption", "raw") if key in entry)

    for file in (each for each in real_data.rglob("*.json") if "cases" not in each.parts):
        json.loads(file.read_bytes(), object_hook=collect)
    assert len(captions) > 20_000
    assert [tokenize(text) for text in captions] == ptb_tokens(captions)
