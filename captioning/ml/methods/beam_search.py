"""Beam search over many images at once.

An image is one row of the key-value cache: its prefix, then each step's token for every beam. A beam is the
set of places that it may attend to, so the prefix is computed once and the cache is never reordered.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import DynamicCache

from captioning.ml.data import Beam
from captioning.ml.methods.decoder import Decoder


@torch.no_grad()
def beam_search(
    decoder: Decoder, prefixes: Tensor, *, beams: int, max_tokens: int, end: int, never: Sequence[int] = ()
) -> list[list[Beam]]:
    """Continue prefixes (image, prefix, width), and return each image's beams, best first.

    A beam that has ended is kept for as long as its score is among the best.
    """
    count, prefix_length, _ = prefixes.shape
    device = prefixes.device
    cache = DynamicCache()
    causal = torch.ones(count, prefix_length, prefix_length, dtype=torch.bool, device=device).tril()
    states = decoder(prefixes, torch.arange(prefix_length, device=device)[None], causal, cache)[:, -1:]

    # Each image starts with one empty beam. These all have the shape (image, beam, ...).
    attention_mask = causal[:, -1:]
    tokens = torch.zeros(count, 1, 0, dtype=torch.long, device=device)
    totals, lengths = torch.zeros(2, count, 1, device=device)
    ended = torch.zeros(count, 1, dtype=torch.bool, device=device)
    images = torch.arange(count, device=device)
    results: list[list[Beam]] = [[] for _ in range(count)]

    for step in range(max_tokens):
        banned = [*never, end] if step == 0 else list(never)  # No caption is empty.
        gains, choices = _best_next(decoder, states, ended, beams, end, banned)
        totals = totals[..., None] + gains
        lengths = lengths + ~ended
        scores, best = (totals / lengths[..., None]).flatten(1).topk(min(beams, totals[0].numel()))
        parent = torch.arange(len(images), device=device)[:, None], best // choices.shape[-1]
        newest = choices.flatten(1).gather(1, best)
        totals = totals.flatten(1).gather(1, best)
        tokens = torch.cat([tokens[parent], newest[..., None]], dim=-1)
        lengths = lengths[parent]
        attention_mask = attention_mask[parent]
        ended = (newest == end) | scores.isinf()

        finished = ended.all(dim=1) | (step == max_tokens - 1)
        if finished.any():
            for image, rows, values in zip(
                *(tensor[finished].tolist() for tensor in (images, tokens, scores)), strict=True
            ):
                found = zip(rows, values, strict=True)
                results[image] = [
                    Beam([t for t in row if t != end], score) for row, score in found if score > -torch.inf
                ]
            going = (~finished).nonzero()[:, 0]
            if not len(going):
                break
            cache.batch_select_indices(going)
            images, tokens, totals, lengths, attention_mask, ended = (
                tensor[going] for tensor in (images, tokens, totals, lengths, attention_mask, ended)
            )

        itself = torch.eye(tokens.shape[1], dtype=torch.bool, device=device).expand(len(images), -1, -1)
        attention_mask = torch.cat([attention_mask, itself], dim=-1)
        positions = torch.full((1, tokens.shape[1]), prefix_length + step, device=device)
        states = decoder(decoder.embed(tokens[..., -1]), positions, attention_mask, cache)
    return results


def _best_next(
    decoder: Decoder, states: Tensor, ended: Tensor, beams: int, end: int, banned: list[int]
) -> tuple[Tensor, Tensor]:
    """Each beam's likeliest next tokens and their log-probabilities. An ended beam can only stay as it is."""
    chances = decoder.logits(states[~ended]).log_softmax(dim=-1, dtype=torch.float32)
    chances[:, banned] = -torch.inf
    best = chances.topk(min(beams, chances.shape[-1]))
    gains = best.values.new_full((*ended.shape, best.values.shape[-1]), -torch.inf)
    gains[..., 0] = 0
    choices = torch.full_like(gains, end, dtype=torch.long)
    gains[~ended] = best.values
    choices[~ended] = best.indices
    return gains, choices
