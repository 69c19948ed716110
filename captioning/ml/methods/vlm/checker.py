"""Asks a vision-language model whether sentences are true of an image, and how likely each word is."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from captioning.ml.data import Check, CheckedWord
from captioning.ml.devices import autocast, within_memory
from captioning.ml.methods.vlm.config import PROMPT
from captioning.ml.methods.vlm.language_model import LanguageModel
from captioning.ml.methods.vlm.reading import Reading, read_texts
from captioning.ml.sentences import content_word_spans, phrase_spans

QUESTION = 'Answer yes or no. Does this image show "{}"?'
MAX_CHARACTERS = 400  # of a text. Attention's cost grows with the square of all that is asked.
ALTERNATIVES = 24
_ROWS_AT_ONCE = 4096  # of logits, each as long as the vocabulary
_WHOLE_WORD = re.compile(r" [A-Za-z]{3,}")


class _NextToken(NamedTuple):
    """What the model expected where one of a sentence's tokens stands, and what its probe made of it."""

    log_probability: float
    entropy: float
    likeliest_words: list[int]
    wrong_log_odds: float | None


@torch.no_grad()
def check_sentences(
    model: LanguageModel, features: np.ndarray, sentences: Sequence[Sequence[str]]
) -> list[list[Check]]:
    """Check each image's sentences. All that is asked about an image goes through the model in one pass."""
    sentences = [[text[:MAX_CHARACTERS] for text in own] for own in sentences]
    # In a batch, every image's row is as long as the longest, and a CPU pays for that padding.
    most = 1 if model.device.type == "cpu" else len(features)
    with autocast(model.device, model.dtype):
        return within_memory(lambda rows: _check(model, features[rows], sentences[rows]), len(features), most)


def _check(
    model: LanguageModel, features: np.ndarray, sentences: Sequence[Sequence[str]]
) -> list[list[Check]]:
    # Each sentence is read as the answer to a prompt. It and its phrases are also read as questions.
    prompt = model.tokens.encode_prompt(PROMPT)
    answers = [[model.tokens.encode_with_spans(text) for text in own] for own in sentences]
    asked = [
        list(dict.fromkeys(part for text in own for part in (text, *_phrases(model, text))))
        for own in sentences
    ]
    texts = [
        [prompt + tokens for tokens, _ in own_answers] + [_question(model, text) for text in own_asked]
        for own_answers, own_asked in zip(answers, asked, strict=True)
    ]
    reading = read_texts(model, features, texts)

    # Find the state that predicts each answer's tokens, and the state that ends each question.
    predicting_places = []
    token_places = []
    targets = []
    question_places = []
    for image, columns in enumerate(reading.columns):
        for (tokens, _), own_columns in zip(answers[image], columns, strict=False):
            predicting_places += [(image, column) for column in own_columns[len(prompt) - 1 : -1]]
            token_places += [(image, column) for column in own_columns[len(prompt) :]]
            targets += tokens
        question_places += [(image, own_columns[-1]) for own_columns in columns[len(answers[image]) :]]
    probed = _probed_at(reading, token_places)
    next_tokens = iter(_next_tokens(model, _at(reading.states, predicting_places), targets, probed))
    log_odds = iter(_log_odds_of_yes(model, _at(reading.states, question_places)))

    checks = []
    for own_sentences, own_answers, own_asked in zip(sentences, answers, asked, strict=True):
        answer_to = {text: next(log_odds) for text in own_asked}
        own_checks = []
        for text, (_, spans) in zip(own_sentences, own_answers, strict=True):
            words = _words(model, text, [(span, next(next_tokens)) for span in spans])
            phrase_answers = [answer_to[phrase] for phrase in _phrases(model, text)]
            own_checks.append(Check(answer_to[text], words, phrase_answers))
        checks.append(own_checks)
    return checks


def _phrases(model: LanguageModel, text: str) -> list[str]:
    """Return the phrases to ask about. A probe finds the wrong one better, and at no cost."""
    return [] if model.probe else [text[start:end] for start, end in phrase_spans(text)]


def _question(model: LanguageModel, text: str) -> list[int]:
    return model.tokens.encode_prompt(QUESTION.format(text.rstrip(" .")))


def _at(values: Tensor, places: list[tuple[int, int]]) -> Tensor:
    """Return the values (place, ...) at some pairs of an image and a column."""
    images, columns = torch.tensor(places, device=values.device).T
    return values[images, columns]


def _probed_at(reading: Reading, places: list[tuple[int, int]]) -> Sequence[float | None]:
    if reading.wrong_log_odds is None:
        return [None] * len(places)
    return [round(value, 3) for value in _at(reading.wrong_log_odds, places).tolist()]


def _log_odds_of_yes(model: LanguageModel, states: Tensor) -> list[float]:
    yes = model.tokens.encode("Yes")[0]
    no = model.tokens.encode("No")[0]
    log_odds = []
    for rows in states.split(_ROWS_AT_ONCE):
        logits = model.logits(rows).float()  # (question, vocabulary)
        log_odds += (logits[:, yes] - logits[:, no]).tolist()
    return log_odds


def _next_tokens(
    model: LanguageModel, states: Tensor, targets: list[int], probed: Sequence[float | None]
) -> list[_NextToken]:
    is_word = model.tokens.matching(_WHOLE_WORD.fullmatch)
    found: list[_NextToken] = []
    for rows in states.split(_ROWS_AT_ONCE):
        logits = model.logits(rows).log_softmax(dim=-1, dtype=torch.float32)  # (token, vocabulary)
        own = slice(len(found), len(found) + len(rows))
        written = torch.tensor(targets[own], device=rows.device)
        log_probabilities = logits.gather(1, written[:, None])[:, 0]
        entropies = -(logits.exp() * logits).sum(dim=1)
        likeliest = logits.masked_fill(~is_word, -torch.inf).topk(ALTERNATIVES).indices
        found += map(
            _NextToken, log_probabilities.tolist(), entropies.tolist(), likeliest.tolist(), probed[own]
        )
    return found


def _words(
    model: LanguageModel, text: str, tokens: list[tuple[tuple[int, int], _NextToken]]
) -> list[CheckedWord]:
    """Gather a sentence's tokens, each with its span, into its content words."""
    words = []
    for start, end in content_word_spans(text):
        own = [token for (token_start, token_end), token in tokens if token_start < end and token_end > start]
        if own:
            log_probability = round(sum(token.log_probability for token in own), 3)
            entropy = round(own[0].entropy, 3)
            alternatives = [model.tokens.texts[token].strip() for token in own[0].likeliest_words]
            words.append(
                CheckedWord(start, end, log_probability, entropy, alternatives, own[-1].wrong_log_odds)
            )
    return words
