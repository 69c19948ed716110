"""A checker that knows the answers, for tests of what is done with them."""

from captioning.ml.data import Check, CheckedWord
from captioning.ml.sentences import content_word_spans, phrase_spans


def check_of(text, wrong=(), alternatives=("tractor", "eagle"), has_probe=True):
    """The check of a perfect checker, to which only the words in `wrong` are wrong."""

    def is_wrong(start, end):
        return any(word in text[start:end] for word in wrong)

    def answer(start, end):
        return -50.0 if is_wrong(start, end) else 15.0

    words = []
    for span in content_word_spans(text):
        word = CheckedWord(*span, min(answer(*span), -0.1), 0.1, list(alternatives))
        words.append(word._replace(wrong_log_odds=8.0 if is_wrong(*span) else -8.0) if has_probe else word)
    phrase_answers = [] if has_probe else [answer(*span) for span in phrase_spans(text)]
    return Check(answer(0, len(text)), words, phrase_answers)
