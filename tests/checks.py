"""A checker that knows the answers, for tests of what is done with them."""

from captioning.ml.data import Check, CheckedWord
from captioning.ml.sentences import content_word_spans, phrase_spans


def check_of(text, wrong=(), alternatives=("tractor", "eagle")):
    """The check of a perfect checker, to which only the words in `wrong` are wrong."""

    def answer(part):
        return -50.0 if any(word in part for word in wrong) else 15.0

    words = [
        CheckedWord(start, end, min(answer(text[start:end]), -0.1), 0.1, list(alternatives))
        for start, end in content_word_spans(text)
    ]
    return Check(answer(text), words, [answer(text[start:end]) for start, end in phrase_spans(text)])
