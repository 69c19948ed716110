"""A beam search for captions that the model's probe finds no fault in.

A model's likeliest captions often share a mistake, such as "woman" for a surfer who is too far off to tell.
Here each word costs its risk of being wrong, so the search says "person" instead.
"""

import re
from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from captioning.ml.data import Candidate
from captioning.ml.methods.vlm.config import PROMPT
from captioning.ml.methods.vlm.language_model import LanguageModel
from captioning.ml.methods.vlm.reading import Reading, read_texts
from captioning.ml.sentences import content_word_spans

BEAMS = 6
BRANCHES = 3  # the next tokens that each beam tries
STEPS = 15
MIN_WORDS = 9
CAPTIONS = 4  # that an image keeps
# A caption's score is the log of the chance that no word is wrong, with these two added.
FLUENCY_WEIGHT = 0.1  # of its tokens' log-probability
DETAIL_REWARD = 0.05  # for each content word, since saying nothing is never wrong
MIN_END_LOG_PROBABILITY = -2.5

_FIRST = re.compile(r" ?(?:A|An|Two|Three)")
# No capitals, so that it names nobody. "Can be seen in the image" would be a safe way to reach MIN_WORDS.
_LATER = re.compile(r"(?! (?:image|picture|photo|photograph|seen|visible|shown)$)(?: ?[a-z]+|[,-])")
_NEW_WORD = re.compile(r" \w+")
_FULL_STOP = re.compile(r"\.")


@dataclass
class _Beams:
    """Each tensor has the shape (image, beam, ...)."""

    tokens: Tensor  # (..., step)
    position: Tensor  # of the newest token
    attention_mask: Tensor  # (..., cached place)
    log_probability: Tensor
    words: Tensor
    score: Tensor
    # The part of `score` that the newest word gave. It is taken back if the next token lengthens that word.
    newest_gain: Tensor

    def take(self, parents: Tensor) -> "_Beams":
        rows = torch.arange(len(parents), device=parents.device)[:, None]
        return _Beams(*(getattr(self, field.name)[rows, parents] for field in fields(self)))


@torch.no_grad()
def careful_captions(model: LanguageModel, features: np.ndarray) -> list[list[Candidate]]:
    """Return each image's best few captions, best first. The model must have a probe."""
    prompt = model.tokens.encode_prompt(PROMPT)
    reading = read_texts(model, features, [[prompt]] * len(features))
    beams = _start(reading)
    log_probabilities = _next_log_probabilities(model, reading.states[:, -1:])

    finished: list[list[tuple[float, Candidate]]] = [[] for _ in features]
    for _ in range(STEPS):
        beams = _extend(model, beams, log_probabilities)
        states = _read_newest_tokens(model, beams, reading)
        log_probabilities = _next_log_probabilities(model, states)
        for image, score, caption in _whole_captions(model, beams, log_probabilities):
            finished[image].append((score, caption))
    return [[caption for _, caption in sorted(own, reverse=True)[:CAPTIONS]] for own in finished]


def _start(reading: Reading) -> _Beams:
    """Return one empty beam for each image."""
    position = reading.positions[:, -1:]
    zeros = torch.zeros(position.shape, device=position.device)
    tokens = position.new_zeros(*position.shape, 0)
    return _Beams(tokens, position, reading.attention_mask[:, -1:], zeros, zeros, zeros, zeros)


def _next_log_probabilities(model: LanguageModel, states: Tensor) -> Tensor:
    return model.logits(states).log_softmax(dim=-1, dtype=torch.float32)  # (image, beam, vocabulary)


def _extend(model: LanguageModel, beams: _Beams, log_probabilities: Tensor) -> _Beams:
    """Let each beam try its likeliest next tokens, and keep the best of them all."""
    is_first = beams.tokens.shape[-1] == 0
    is_allowed = model.tokens.matching(_FIRST.fullmatch if is_first else _LATER.fullmatch)
    branches = log_probabilities.masked_fill(~is_allowed, -torch.inf).topk(BRANCHES)
    scores = (beams.score[..., None] + FLUENCY_WEIGHT * branches.values).flatten(1)
    best = scores.topk(min(BEAMS, scores.shape[1]))
    tokens = branches.indices.flatten(1).gather(1, best.indices)
    starts_word = model.tokens.matching(_NEW_WORD.fullmatch)[tokens] | is_first

    beams = beams.take(best.indices // BRANCHES)
    beams.tokens = torch.cat([beams.tokens, tokens[..., None]], dim=-1)
    beams.position += 1
    beams.log_probability += branches.values.flatten(1).gather(1, best.indices)
    beams.words += starts_word
    beams.score = best.values - beams.newest_gain.masked_fill(starts_word, 0)
    return beams


def _read_newest_tokens(model: LanguageModel, beams: _Beams, reading: Reading) -> Tensor:
    """Run the model on the newest tokens, and charge each beam for its word. Return the states."""
    tokens = beams.tokens[..., -1]
    images, count = tokens.shape
    own_column = torch.eye(count, dtype=torch.bool, device=tokens.device).expand(images, -1, -1)
    beams.attention_mask = torch.cat([beams.attention_mask, own_column], dim=-1)
    states, wrong_log_odds = model.read(
        model.embed(tokens), beams.position, beams.attention_mask, reading.cache
    )
    assert wrong_log_odds is not None

    gain = DETAIL_REWARD - softplus(wrong_log_odds)
    beams.newest_gain = gain.masked_fill(~model.tokens.matching(content_word_spans)[tokens], 0)
    beams.score += beams.newest_gain
    return states


def _whole_captions(
    model: LanguageModel, beams: _Beams, log_probabilities: Tensor
) -> list[tuple[int, float, Candidate]]:
    """Return the image, score and caption of each beam that is long enough and could end here."""
    full_stop = log_probabilities[..., model.tokens.matching(_FULL_STOP.fullmatch)].logsumexp(dim=-1)
    end = torch.logaddexp(full_stop, log_probabilities[..., model.tokens.end])
    can_end = (beams.words >= MIN_WORDS) & (end > MIN_END_LOG_PROBABILITY) & beams.score.isfinite()
    images = can_end.nonzero()[:, 0].tolist()
    scores = (beams.score + FLUENCY_WEIGHT * end)[can_end].tolist()
    confidences = (beams.log_probability[can_end] / beams.tokens.shape[-1]).exp().tolist()
    texts = [model.tokens.decode(tokens) + "." for tokens in beams.tokens[can_end].tolist()]
    return list(zip(images, scores, map(Candidate, texts, confidences), strict=True))
