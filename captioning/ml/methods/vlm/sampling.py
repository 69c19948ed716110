"""Samples many captions of one image at once.

The samples grow as a tree in one row of the key-value cache. The prefix and any words that samples share
pass through the model once, and a sample that has ended costs nothing more.
"""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass

import torch
from torch import Tensor
from transformers import DynamicCache

from captioning.ml.data import Candidate
from captioning.ml.methods.vlm.language_model import LanguageModel

TEMPERATURE = 0.7
TOP_K = 30
STEERING_BONUS = 5.0  # added to the logit of a steering word that a sample has not used yet
_FULL_STOP = re.compile(r"(?:\w\w|\s)[.!?]$|[。！？]$")  # not the stop after an initial


@dataclass
class _Branch:
    tokens: list[int]
    log_probability: float
    samples: int  # how many random samples have come this way
    is_greedy: bool
    parent: int = 0


@torch.no_grad()
def sample_captions(
    model: LanguageModel,
    prefix: Tensor,
    *,
    count: int,
    max_tokens: int,
    opening: str = "",
    one_sentence: bool = False,
    steering: Collection[int] = (),
) -> list[Candidate]:
    """Continue `prefix` (1, place, width). Returns the greedy caption and then `count` samples, with repeats.

    Every caption starts with `opening`. One that does not end within `max_tokens` is dropped.
    """
    device, cache, start = prefix.device, DynamicCache(), model.encode(opening) if opening else []
    inputs = torch.cat([prefix, model.embed(torch.tensor([start], dtype=torch.long, device=device))], dim=1)
    length = inputs.shape[1]
    mask = torch.ones(length, length, dtype=torch.bool, device=device).tril()
    states = model(inputs, torch.arange(length, device=device)[None], mask[None], cache)[0, -1:]
    mask, random = mask[-1:], torch.Generator().manual_seed(0)  # mask: (branch, cached place)
    branches, ended = [_Branch(start, 0.0, count, True)], []
    for step in range(max_tokens):
        scores = model.logits(states).log_softmax(dim=-1, dtype=torch.float32).cpu()  # (branch, vocabulary)
        scores[:, [*model.suppressed_tokens, *[model.end] * (step == 0)]] = -torch.inf
        children = [
            child
            for row, branch in enumerate(branches)
            for child in _extend(branch, row, scores[row], steering, random)
        ]
        branches = []
        for child in children:
            text = model.decode([token for token in child.tokens if token != model.end])
            if child.tokens[-1] == model.end or (one_sentence and _FULL_STOP.search(text)):
                found = Candidate(text, math.exp(child.log_probability / (step + 1)))
                ended[:0] = [found] * child.is_greedy
                ended += [found] * child.samples
            else:
                branches.append(child)
        if not branches:
            break
        itself = torch.eye(len(branches), dtype=torch.bool, device=device)
        mask = torch.cat([mask[[branch.parent for branch in branches]], itself], dim=1)
        newest = torch.tensor([[branch.tokens[-1] for branch in branches]], device=device)
        states = model(model.embed(newest), torch.full_like(newest, length + step), mask[None], cache)[0]
    return ended


def _extend(
    branch: _Branch, row: int, scores: Tensor, steering: Collection[int], random: torch.Generator
) -> list[_Branch]:
    """Draw the next token for each sample on a branch, and return a branch for each different token."""
    steered = scores.clone()
    steered[[token for token in steering if token not in branch.tokens]] += STEERING_BONUS
    top = steered.topk(min(TOP_K, len(steered)))
    drawn: list[int] = []
    if branch.samples:
        chances = (top.values / TEMPERATURE).softmax(dim=0)
        drawn = top.indices[chances.multinomial(branch.samples, True, generator=random)].tolist()
    greedy = [int(top.indices[0])] * branch.is_greedy
    return [
        _Branch(
            [*branch.tokens, token],
            branch.log_probability + float(scores[token]),
            drawn.count(token),
            token in greedy,
            row,
        )
        for token in dict.fromkeys(greedy + drawn)
    ]
