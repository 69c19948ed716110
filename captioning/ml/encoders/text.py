"""Frozen encoders that turn sentences into vectors."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from captioning.ml.devices import autocast, fast_dtype
from captioning.ml.encoders.pretrained import pretrained_model, pretrained_tokenizer

TEXT_BATCH = 128


class TextEncoder:
    def text_features(self, texts: list[str]) -> Tensor:
        raise NotImplementedError

    @torch.no_grad()
    def encode_texts(self, texts: Sequence[str]) -> np.ndarray:
        """One unit row a text. Equal texts are encoded once, and batches hold texts of like length."""
        distinct = sorted(dict.fromkeys(texts), key=len)
        batches = [distinct[start : start + TEXT_BATCH] for start in range(0, len(distinct), TEXT_BATCH)]
        vectors = torch.cat([self.text_features(batch) for batch in batches]).float()
        row = {text: number for number, text in enumerate(distinct)}
        return nn.functional.normalize(vectors, dim=-1).cpu().numpy()[[row[text] for text in texts]]


class SentenceEncoder(TextEncoder):
    """A sentence-transformers model such as MiniLM: the mean of its tokens."""

    def __init__(self, name: str, device: torch.device) -> None:
        from transformers import AutoModel

        self.device = device
        self.model = pretrained_model(AutoModel, name).to(device)
        self.tokenizer = pretrained_tokenizer(name)

    def text_features(self, texts: list[str]) -> Tensor:
        batch = self.tokenizer(texts, padding=True, truncation=True, max_length=128, return_tensors="pt")
        batch = batch.to(self.device)
        with autocast(self.device, fast_dtype(self.device)):
            tokens = self.model(**batch).last_hidden_state
        return (tokens.float() * batch["attention_mask"][..., None]).sum(dim=1)
