"""Predicts the next word of a caption that a person is typing."""

import re
from collections.abc import Sequence

import numpy as np
import torch
from rapidfuzz.distance import Prefix
from torch import Tensor
from transformers import DynamicCache

from captioning.ml.methods.packing import build_tree, predict
from captioning.ml.methods.vlm.language_model import LanguageModel

TOP_TOKENS = 400  # enough that the browser still has the right word after its first letters are typed
_WORD = re.compile(r"[^\s\ufffd]+")

NextWords = dict[str, float]  # words with their probabilities


class WordPredictor:
    """Holds one image's key-value cache, so each request computes only the tokens typed since the last."""

    def __init__(self, model: LanguageModel, features: np.ndarray, prompt: str) -> None:
        self.model = model
        self.prefix = model.prefixes(features[None], prompt)
        self._cache = DynamicCache()
        self._tokens: list[int] = []

    @torch.no_grad()
    def after(self, text: str) -> NextWords:
        """Return the likeliest words to follow `text`, which ends with a whole word or is empty."""
        tokens = self.model.tokens.encode(text) if text.strip() else []
        device = self.prefix.device
        typed = self.model.embed(torch.tensor([tokens], dtype=torch.long, device=device))
        inputs = torch.cat([self.prefix, typed], dim=1)  # (1, place, width)
        length = inputs.shape[1]
        cached = self._cache.get_seq_length()
        kept = min(cached, self.prefix.shape[1] + Prefix.similarity(tokens, self._tokens), length - 1)
        if kept < cached:
            self._cache.crop(kept - cached)
        self._tokens = tokens
        mask = torch.ones(length, length, dtype=torch.bool, device=device).tril()[None, kept:]
        states = self.model(
            inputs[:, kept:], torch.arange(kept, length, device=device)[None], mask, self._cache
        )
        return self._words(self.model.logits(states[0, -1]), not tokens)

    @torch.no_grad()
    def along(self, captions: Sequence[str]) -> dict[str, NextWords]:
        """Return what `after` gives for each run of opening words of these captions, in one pass."""
        vocabulary = self.model.tokens
        encoded = [vocabulary.encode(text) for text in captions]
        tree = build_tree(encoded, vocabulary.end)
        logits = predict(self.model, self.prefix, [tree]).logits
        found = {}
        for tokens, path in zip(encoded, tree.paths, strict=True):
            for place, token in enumerate(tokens):
                if place == 0 or vocabulary.texts[token].startswith(" "):
                    found[vocabulary.decode(tokens[:place])] = self._words(logits[path[place]], place == 0)
        return found

    def _words(self, logits: Tensor, is_first: bool) -> NextWords:
        """Return the likeliest tokens that start a new word."""
        indent = self.model.tokens.answer_indent if is_first else " "
        top = logits.float().softmax(dim=-1).topk(min(TOP_TOKENS, len(logits)))
        words = {}
        for token, chance in zip(top.indices.tolist(), top.values.tolist(), strict=True):
            text = self.model.tokens.texts[token]
            if text.startswith(indent) and _WORD.fullmatch(text, len(indent)):
                words[text.strip()] = round(chance, 6)
        return words
