"""Captions from a pretrained chat-style vision model that has learned nothing from the dataset."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from captioning.ml.data import Candidate
from captioning.ml.devices import autocast, within_memory
from captioning.ml.methods.vlm.careful_search import careful_captions
from captioning.ml.methods.vlm.config import PARAGRAPH_PROMPT, PROMPT, Brief
from captioning.ml.methods.vlm.language_model import LanguageModel
from captioning.ml.methods.vlm.sampling import Request, sample_captions

CAPTIONS = 7  # for each image, before those of the careful search
MAX_TOKENS = 32
PARAGRAPH_TOKENS_EACH = 90  # Further on, a small model runs out of things that it has seen.


class _Start(NamedTuple):
    """How a caption begins. The model is given both openings, and the caption keeps only the second."""

    prompt: str
    is_greedy: bool
    dropped: str = ""
    kept: str = ""


_BRIEFLY = "Describe the image briefly."
# Each of these draws a different kind of sentence from a small model, and they seldom share a mistake.
_STANDARD_STARTS = [
    _Start(_BRIEFLY, is_greedy=True, dropped="A photo of"),
    _Start("What is in this image? Answer in one short sentence.", is_greedy=True),
    _Start("Describe this image in one short sentence.", is_greedy=True, dropped="In this image we can see"),
    _Start("What is happening in this picture? Answer in one short sentence.", is_greedy=True),
    _Start("Describe this image in one sentence of about ten words.", is_greedy=True, kept="A"),
    _Start("Share a concise interpretation of the image provided.", is_greedy=True, kept="A"),
]
# A small model's short answers to narrow questions are true far more often than its long descriptions.
# Left and right are not among them, since it only guesses at those.
_PARAGRAPH_STARTS = [
    *_STANDARD_STARTS[:2],
    _Start("What is in the foreground?", is_greedy=True, kept="In the foreground there"),
    _Start("What is in the background?", is_greedy=True, kept="In the background there"),
    _Start("Describe the ground or floor in one sentence.", is_greedy=True, kept="The ground is"),
    _Start("Describe the place in this photo in one sentence.", is_greedy=True, kept="The setting is"),
    _Start(PARAGRAPH_PROMPT, is_greedy=True, dropped="The image depicts"),
]


def sample_untuned(
    model: LanguageModel, features: np.ndarray, briefs: Sequence[Brief], guide: str = ""
) -> list[list[Candidate]]:
    """Return the model's sentences about each image's cached tokens, with the greedy ones first."""
    starts = [_starts(brief) for brief in briefs]
    requests = [
        [Request(start.prompt, f"{start.dropped} {start.kept}".strip(), start.is_greedy) for start in own]
        for own in starts
    ]
    is_paragraph = briefs[0].is_paragraph
    max_tokens = PARAGRAPH_TOKENS_EACH if is_paragraph else MAX_TOKENS
    steering = model.tokens.first_tokens(guide)

    def write(rows: slice) -> list[list[Candidate | None]]:
        return sample_captions(
            model,
            features[rows],
            requests[rows],
            max_tokens=max_tokens,
            one_sentence=not is_paragraph,
            keeps_unfinished=is_paragraph,
            steering=steering,
        )

    with autocast(model.device, model.dtype):
        written = within_memory(write, len(features))
    captions = [
        [_whole_caption(start, rest) for start, rest in zip(own, rests, strict=True) if rest]
        for own, rests in zip(starts, written, strict=True)
    ]
    if model.probe and not guide:
        _add_careful_captions(model, features, briefs, captions)
    return captions


def _add_careful_captions(
    model: LanguageModel, features: np.ndarray, briefs: Sequence[Brief], captions: list[list[Candidate]]
) -> None:
    """The search knows nothing of labels or of an admin's prompt, so it leaves out images with those."""
    plain = [image for image, brief in enumerate(briefs) if brief.prompt == PROMPT and not brief.names]
    if not plain:
        return
    with autocast(model.device, model.dtype):
        found = within_memory(lambda rows: careful_captions(model, features[plain[rows]]), len(plain))
    for image, own in zip(plain, found, strict=True):
        captions[image] += own


def _starts(brief: Brief) -> list[_Start]:
    """Return the CAPTIONS ways in which an image's captions begin. An admin's paragraphs have fewer."""
    if brief.is_paragraph:
        starts = [_Start(brief.prompt, is_greedy=True), _Start(brief.prompt, is_greedy=False)]
        if brief.prompt == PARAGRAPH_PROMPT:
            starts = _PARAGRAPH_STARTS
        return [start._replace(prompt=brief.with_facts(start.prompt)) for start in starts]
    if brief.prompt != PROMPT:  # The standard prompts and openings could go against an admin's own.
        starts = [_Start(brief.prompt, is_greedy=True)]
        sampled = _Start(brief.prompt, is_greedy=False)
    elif brief.subject:
        starts = [
            _Start(_BRIEFLY, is_greedy=True, dropped="A photo of", kept=brief.subject),
            _Start(PROMPT, is_greedy=True, kept=_capitalised(brief.subject)),
            *_STANDARD_STARTS[:2],
        ]
        sampled = _Start(PROMPT, is_greedy=False, kept=_capitalised(brief.subject))
    else:
        starts = list(_STANDARD_STARTS)
        sampled = _Start(PROMPT, is_greedy=False, kept="A")  # Otherwise it says "In this image we can see".
    starts += [sampled] * (CAPTIONS - len(starts))
    return [start._replace(prompt=brief.with_facts(start.prompt)) for start in starts]


def _whole_caption(start: _Start, rest: Candidate) -> Candidate:
    space = " " if rest.text[:1].isalnum() else ""
    text = f"{start.kept}{space}{rest.text}".strip()
    return rest._replace(text=_capitalised(text))


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
