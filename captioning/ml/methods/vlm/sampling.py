"""Samples many captions for each of a few images.

An image's samples grow as a tree in one row of the key-value cache, so its prefix and any words that its
samples share pass through the model once.
"""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field

import torch
from torch import Tensor
from transformers import DynamicCache

from captioning.ml.data import Candidate
from captioning.ml.methods.vlm.language_model import LanguageModel

TEMPERATURE = 0.7
TOP_K = 30
WAITED_SHARE = 0.75  # of an image's samples. The rest ramble, and are not worth their time.
STEERING_BONUS = 5.0  # added to the logit of a steering word that a sample has not used yet
_FULL_STOP = re.compile(r"(?:\w\w|\s)[.!?]$|[。！？]$")  # not the stop after an initial


@dataclass
class _Branch:
    tokens: list[int]
    log_probability: float
    samples: int  # how many random samples have come this way
    is_greedy: bool
    parent: int = 0


@dataclass
class _Tree:
    branches: list[_Branch]
    random: torch.Generator
    ended: list[Candidate] = field(default_factory=list)


@torch.no_grad()
def sample_captions(
    model: LanguageModel,
    prefixes: Tensor,
    *,
    count: int,
    max_tokens: int,
    opening: str = "",
    one_sentence: bool = False,
    steering: Collection[int] = (),
) -> list[list[Candidate]]:
    """Continue prefixes (image, place, width) to a greedy caption and up to `count` samples, with repeats.

    Every caption starts with `opening`. One that does not end within `max_tokens` is dropped.
    """
    device, cache, start = prefixes.device, DynamicCache(), model.encode(opening) if opening else []
    started = model.embed(torch.tensor([start] * len(prefixes), dtype=torch.long, device=device))
    inputs = torch.cat([prefixes, started], dim=1)
    length = inputs.shape[1]
    mask = torch.ones(len(inputs), length, length, dtype=torch.bool, device=device).tril()
    states = model(inputs, torch.arange(length, device=device)[None], mask, cache)[:, -1:]
    mask = mask[:, -1:]  # (image, branch, cached place)
    growing = trees = [
        _Tree([_Branch(start, 0.0, count, True)], torch.Generator().manual_seed(0)) for _ in inputs
    ]
    for step in range(max_tokens):
        # (image, branch, vocabulary)
        scores = model.logits(states).log_softmax(dim=-1, dtype=torch.float32).cpu()
        scores[..., [*model.suppressed_tokens, *[model.end] * (step == 0)]] = -torch.inf
        for tree, own in zip(growing, scores, strict=True):
            parents, tree.branches = tree.branches, []
            for row, parent in enumerate(parents):
                for child in _extend(parent, row, own[row], steering, tree.random):
                    text = model.decode([token for token in child.tokens if token != model.end])
                    if child.tokens[-1] == model.end or (one_sentence and _FULL_STOP.search(text)):
                        found = Candidate(text, math.exp(child.log_probability / (step + 1)))
                        tree.ended = [found] * child.is_greedy + tree.ended + [found] * child.samples
                    else:
                        tree.branches.append(child)
        rows = [row for row, tree in enumerate(growing) if _is_worth_growing(tree, count)]
        if not rows:
            break
        if len(rows) < len(growing):
            cache.batch_select_indices(torch.tensor(rows, device=device))
            growing = [growing[row] for row in rows]
        # Rows with fewer branches are padded with copies of their first, which nothing reads.
        width = max(len(tree.branches) for tree in growing)
        padded = [tree.branches + tree.branches[:1] * (width - len(tree.branches)) for tree in growing]
        inherited = mask[[[row] for row in rows], [[each.parent for each in own] for own in padded]]
        itself = torch.eye(width, dtype=torch.bool, device=device).expand(len(rows), -1, -1)
        mask = torch.cat([inherited, itself], dim=-1)
        newest = torch.tensor([[each.tokens[-1] for each in own] for own in padded], device=device)
        states = model(model.embed(newest), torch.full_like(newest, length + step), mask, cache)
    return [tree.ended for tree in trees]


def _is_worth_growing(tree: _Tree, count: int) -> bool:
    is_early = len(tree.ended) < WAITED_SHARE * (count + 1)
    return any(is_early or branch.is_greedy for branch in tree.branches)


def _extend(
    branch: _Branch, row: int, scores: Tensor, steering: Collection[int], random: torch.Generator
) -> list[_Branch]:
    """Draw the next token for each sample on a branch, and return a branch for each different token."""
    steered = scores.clone()
    steered[[token for token in steering if branch.tokens and token not in branch.tokens]] += STEERING_BONUS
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
