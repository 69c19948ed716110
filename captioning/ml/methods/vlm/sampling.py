"""Writes many captions for each image of a batch, on the model's device.

An image is one row of the key-value cache. Each of its captions is a stream, which attends to the image, its
own prompt and its own tokens. Streams that have said the same so far pass through the model as one.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from captioning.ml.data import Candidate
from captioning.ml.methods.vlm.language_model import LanguageModel
from captioning.ml.methods.vlm.reading import Reading, read_texts
from captioning.ml.sentences import split_sentences

TEMPERATURE = 0.7
TOP_K = 30
WAITED_SHARE = 0.75  # of an image's streams. The rest ramble, and are not worth their time.
STEERING_BONUS = 5.0  # added to the logit of a steering word that a stream has not used yet
_FULL_STOP = re.compile(r"[.!?。！？]$")
_INITIAL = re.compile(r" ?[A-Z]")


class Request(NamedTuple):
    """One caption to write. The model continues `opening`, which the result leaves out."""

    prompt: str
    opening: str = ""
    is_greedy: bool = False


@dataclass
class _Streams:
    """The captions being written. Each tensor has the shape (image, stream, ...)."""

    images: Tensor  # the stream's image, by its number in the batch
    is_greedy: Tensor
    prompt_end: Tensor  # the place of its prompt's last token, which tells prompts apart
    position: Tensor  # of its newest token
    attention_mask: Tensor  # (..., cached place)
    tokens: Tensor  # (..., step). After its last token, a stream has only end tokens.
    log_probability: Tensor
    length: Tensor
    ended: Tensor

    def keep(self, rows: Tensor) -> "_Streams":
        return _Streams(*(getattr(self, field.name)[rows] for field in fields(self)))


@torch.no_grad()
def sample_captions(
    model: LanguageModel,
    features: np.ndarray,
    requests: Sequence[Sequence[Request]],
    *,
    max_tokens: int,
    one_sentence: bool = False,
    keeps_unfinished: bool = False,
    steering: Collection[int] = (),
) -> list[list[Candidate | None]]:
    """Answer each image's requests, of which all images have as many.

    An unfinished caption is None, or with `keeps_unfinished` its whole sentences.
    """
    # Read the images and the prompts.
    prompts = [[_encode_request(model, request) for request in own] for own in requests]
    reading = read_texts(model, features, prompts)
    streams = _start_streams(reading, requests)
    # `states` (image, column, width) is what the latest pass gave, and `columns` says where each stream's
    # is. Streams that are alike so far will share a column. At first each has its own.
    states = reading.states[streams.images, streams.prompt_end]
    columns = torch.arange(len(requests[0]), device=model.device).expand_as(streams.prompt_end)

    # Every image draws the same numbers, so that its captions do not depend on its batch.
    draws = torch.rand(max_tokens, len(requests[0]), generator=torch.Generator().manual_seed(0))
    draws = draws.to(model.device)
    captions: list[list[Candidate | None]] = [[] for _ in requests]
    for step in range(max_tokens):
        # Give each stream its next token.
        log_probabilities = _next_log_probabilities(model, states, columns, is_first=step == 0)
        tokens = _choose_tokens(log_probabilities, streams, draws[step], steering)
        _append_tokens(model, streams, tokens, log_probabilities, one_sentence)

        # Take out the images that are done.
        is_done = _has_enough(streams) | (step == max_tokens - 1)
        if is_done.any():
            for image, own in _finished_captions(model, streams.keep(is_done), keeps_unfinished):
                captions[image] = own
            remaining = (~is_done).nonzero()[:, 0]
            if not len(remaining):
                break
            streams = streams.keep(remaining)
            reading.cache.batch_select_indices(remaining)

        states, columns = _read_newest_tokens(model, streams, reading)
    return captions


def _encode_request(model: LanguageModel, request: Request) -> list[int]:
    opening = model.tokens.encode(request.opening) if request.opening else []
    return model.tokens.encode_prompt(request.prompt) + opening


def _start_streams(reading: Reading, requests: Sequence[Sequence[Request]]) -> _Streams:
    device = reading.states.device
    prompt_end = torch.tensor([[text[-1] for text in own] for own in reading.columns], device=device)
    rows = torch.arange(len(prompt_end), device=device)[:, None]
    return _Streams(
        images=rows.expand_as(prompt_end),
        is_greedy=torch.tensor([[request.is_greedy for request in own] for own in requests], device=device),
        prompt_end=prompt_end,
        position=reading.positions[rows, prompt_end],
        attention_mask=reading.attention_mask[rows, prompt_end],
        tokens=prompt_end.new_zeros(*prompt_end.shape, 0),
        log_probability=torch.zeros(prompt_end.shape, device=device),
        length=torch.zeros_like(prompt_end),
        ended=torch.zeros(prompt_end.shape, dtype=torch.bool, device=device),
    )


def _next_log_probabilities(
    model: LanguageModel, states: Tensor, columns: Tensor, *, is_first: bool
) -> Tensor:
    """Return them as (image, stream, vocabulary), ruling out what no caption may hold."""
    rows = torch.arange(len(states), device=states.device)[:, None]
    logits = model.logits(states).log_softmax(dim=-1, dtype=torch.float32)  # (image, column, vocabulary)
    logits.masked_fill_(model.tokens.is_suppressed, -torch.inf)
    if is_first:
        logits[..., model.tokens.end] = -torch.inf
    return logits[rows, columns]


def _choose_tokens(logits: Tensor, streams: _Streams, draws: Tensor, steering: Collection[int]) -> Tensor:
    """Take each greedy stream's best token, and draw the others' from their best few."""
    if steering and streams.tokens.shape[-1]:
        wanted = torch.tensor(sorted(steering), device=logits.device)
        is_unused = (streams.tokens[..., None] != wanted).all(dim=-2)  # (image, stream, wanted)
        logits = logits.index_add(-1, wanted, is_unused.float(), alpha=STEERING_BONUS)
    best = logits.topk(min(TOP_K, logits.shape[-1]))
    cumulative = (best.values / TEMPERATURE).softmax(dim=-1).cumsum(dim=-1)
    rank = (cumulative[..., :-1] < draws[:, None]).sum(dim=-1)
    rank = rank.masked_fill(streams.is_greedy, 0)
    return best.indices.gather(-1, rank[..., None])[..., 0]


def _append_tokens(
    model: LanguageModel, streams: _Streams, tokens: Tensor, logits: Tensor, one_sentence: bool
) -> None:
    tokens = tokens.masked_fill(streams.ended, model.tokens.end)
    gains = logits.gather(-1, tokens[..., None])[..., 0]
    streams.log_probability += gains.masked_fill(streams.ended, 0)
    streams.length += ~streams.ended
    streams.position += 1
    streams.ended = tokens == model.tokens.end
    if one_sentence and streams.tokens.shape[-1]:
        follows_initial = model.tokens.matching(_INITIAL.fullmatch)[streams.tokens[..., -1]]
        streams.ended |= model.tokens.matching(_FULL_STOP.search)[tokens] & ~follows_initial
    streams.tokens = torch.cat([streams.tokens, tokens[..., None]], dim=-1)


def _has_enough(streams: _Streams) -> Tensor:
    """Say for each image whether all of its greedy streams have ended, and most of the others."""
    has_greedy = (streams.ended | ~streams.is_greedy).all(dim=1)
    return has_greedy & (streams.ended.float().mean(dim=1) >= WAITED_SHARE)


def _finished_captions(
    model: LanguageModel, streams: _Streams, keeps_unfinished: bool
) -> list[tuple[int, list[Candidate | None]]]:
    """Pair each image's number with its captions."""
    tokens = streams.tokens.tolist()
    confidences = (streams.log_probability / streams.length).exp().tolist()
    ended = streams.ended.tolist()
    found = []
    for row, image in enumerate(streams.images[:, 0].tolist()):
        captions: list[Candidate | None] = []
        for own, confidence, has_ended in zip(tokens[row], confidences[row], ended[row], strict=True):
            text = model.tokens.decode([token for token in own if token != model.tokens.end])
            if not has_ended:
                text = " ".join(split_sentences(text)) if keeps_unfinished else ""
            captions.append(Candidate(text, confidence) if has_ended or text else None)
        found.append((image, captions))
    return found


def _read_newest_tokens(model: LanguageModel, streams: _Streams, reading: Reading) -> tuple[Tensor, Tensor]:
    """Run the model on the newest tokens. Return states (image, column, width) and each stream's column."""
    # The first of several equal streams leads them, and only leaders that are still writing get a column.
    # For the streams "A dog", "A cat" and "A dog", the leaders and the columns are both 0, 1 and 0.
    history = torch.cat([streams.prompt_end[..., None], streams.tokens], dim=-1)
    is_equal = (history[:, :, None] == history[:, None]).all(dim=-1)  # (image, stream, stream)
    leader = is_equal.byte().argmax(dim=-1)
    has_column = (leader == torch.arange(leader.shape[1], device=leader.device)) & ~streams.ended
    width = int(has_column.sum(dim=1).max())
    columns = (has_column.cumsum(dim=1) - 1).clamp(min=0).gather(1, leader)

    # A row with fewer leaders is padded with other streams, whose columns no stream attends to.
    rows = torch.arange(len(leader), device=leader.device)[:, None]
    leaders_first = has_column.byte().argsort(dim=1, descending=True, stable=True)
    running = leaders_first[:, :width]  # (image, column): the stream that each column reads
    own_column = nn.functional.one_hot(columns, width).bool()
    streams.attention_mask = torch.cat([streams.attention_mask, own_column], dim=-1)
    inputs = model.embed(streams.tokens[rows, running, -1])
    positions = streams.position[rows, running]
    states = model(inputs, positions, streams.attention_mask[rows, running], reading.cache)
    return states, columns
