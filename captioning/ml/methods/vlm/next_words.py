"""Predicts the next word of a caption that a person is typing."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from rapidfuzz.distance import Prefix
from torch import Tensor
from transformers import DynamicCache

from captioning.ml.methods.packing import build_tree, predict
from captioning.ml.methods.vlm.language_model import LanguageModel

TOP_TOKENS = 400  # enough that the browser still has the right word after its first letters are typed
_WORD_TOKEN = re.compile(r" \S+")

NextWords = dict[str, float]  # words with their probabilities


class WordPredictor:
    """Holds one image's key-value cache, so each request computes only the tokens typed since the last."""

    def __init__(self, model: LanguageModel, features: np.ndarray, prompt: str) -> None:
        self.model, self.prefix = model, model.prefixes(features[None], prompt)
        self._cache = DynamicCache()
        self._tokens: list[int] = []

    @torch.no_grad()
    def after(self, text: str) -> NextWords:
        """Return the likeliest words to follow `text`, which ends with a whole word or is empty."""
        tokens, device = self.model.encode(text) if text.strip() else [], self.prefix.device
        typed = self.model.embed(torch.tensor([tokens], dtype=torch.long, device=device))
        inputs = torch.cat([self.prefix, typed], dim=1)  # (1, place, width)
        length, cached = inputs.shape[1], self._cache.get_seq_length()
        kept = min(cached, self.prefix.shape[1] + Prefix.similarity(tokens, self._tokens), length - 1)
        if kept < cached:
            self._cache.crop(kept - cached)
        self._tokens = tokens
        mask = torch.ones(length, length, dtype=torch.bool, device=device).tril()[None, kept:]
        states = self.model(
            inputs[:, kept:], torch.arange(kept, length, device=device)[None], mask, self._cache
        )
        return self._words(self.model.logits(states[0, -1]))

    @torch.no_grad()
    def along(self, captions: Sequence[str]) -> dict[str, NextWords]:
        """Return what `after` gives for each run of opening words of these captions, in one pass."""
        encoded = [self.model.encode(text) for text in captions]
        tree = build_tree(encoded, self.model.end)
        logits, found = predict(self.model, self.prefix, [tree]).logits, {}
        for tokens, path in zip(encoded, tree.paths, strict=True):
            for place, token in enumerate(tokens):
                if self.model.tokenizer.decode([token], clean_up_tokenization_spaces=False).startswith(" "):
                    found[self.model.decode(tokens[:place])] = self._words(logits[path[place]])
        return found

    def _words(self, logits: Tensor) -> NextWords:
        top = logits.float().softmax(dim=-1).topk(min(TOP_TOKENS, len(logits)))
        pairs = zip(top.indices.tolist(), top.values.tolist(), strict=True)
        tokenizer = self.model.tokenizer
        return {word: round(chance, 6) for token, chance in pairs if (word := _as_word(tokenizer, token))}


@cache
def _as_word(tokenizer: Any, token: int) -> str:
    """Return a token's text if it starts a new word, and otherwise nothing."""
    text = tokenizer.decode([token], clean_up_tokenization_spaces=False)
    return text[1:] if _WORD_TOKEN.fullmatch(text) and "\ufffd" not in text else ""
