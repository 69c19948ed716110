"""A vision-language model whose language half is fine-tuned with LoRA, on cached image tokens."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from peft import LoraConfig, inject_adapter_in_model
from torch import Tensor, nn

from captioning.ml.data import Candidate, Examples, TrainingData
from captioning.ml.devices import within_memory
from captioning.ml.encoders.pretrained import model_type
from captioning.ml.encoders.revisions import PINNED, revision_in_use
from captioning.ml.errors import ModelUnavailable
from captioning.ml.methods.base import CaptionModel, as_candidates
from captioning.ml.methods.beam_search import beam_search
from captioning.ml.methods.packing import PackedSample, pack, predict
from captioning.ml.methods.vlm.config import LORA_SCALE, VlmConfig
from captioning.ml.methods.vlm.language_model import LanguageModel, untuned_model
from captioning.ml.methods.vlm.sampling import Request, sample_captions
from captioning.ml.training.trainer import Run

SAMPLES = 15
SEARCH_BATCH = 32


class VlmModel(CaptionModel):
    config: VlmConfig

    def __init__(self, config: VlmConfig, device: torch.device, *, for_inference: bool = False) -> None:
        super().__init__(config, device)
        self.decoder = LanguageModel(config.encoder, device)
        is_fast = for_inference and config.precision == "mixed"
        self._will_fuse = is_fast and self.decoder.can_be_fused
        if not is_fast:
            self.decoder.load(torch.float32 if config.precision == "float32" else None)
        elif not self._will_fuse:
            self.decoder.borrow_weights(untuned_model(config.encoder, device))

        body = self.decoder.body
        linear = [name for name, module in body.named_modules() if isinstance(module, nn.Linear)]
        lora = LoraConfig(r=config.rank, lora_alpha=LORA_SCALE * config.rank, target_modules=linear)
        inject_adapter_in_model(lora, body)
        for weight in body.parameters():
            if weight.requires_grad:
                weight.data = weight.data.float()  # Small updates would be lost in 16 bits.

    @classmethod
    def build(cls, config: VlmConfig, data: TrainingData, run: Run) -> tuple[Self, list[PackedSample]]:
        model = cls(config, run.device)
        return model, model.samples(data.training)

    def extra_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        base = self.config.encoder
        return {
            "model_type": model_type(base),
            "revision": revision_in_use(base),
            "side": self.decoder.tokens.side,
        }, {}

    @classmethod
    def restore(
        cls, config: VlmConfig, facts: dict[str, Any], arrays: dict[str, np.ndarray], device: torch.device
    ) -> Self:
        base = config.encoder
        if (revision := facts.get("revision")) and PINNED.setdefault(base, revision) != revision:
            raise ModelUnavailable(
                f"The model was tuned on revision {revision} of {base}, and {PINNED[base]} is in use. "
                f"`moco weights --use {base} {revision}` changes that."
            )
        return cls(config, device, for_inference=True)

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        super().load_weights(weights)
        if self._will_fuse:
            self.dtype = self.decoder.fuse().dtype

    def samples(self, examples: Examples) -> list[PackedSample]:
        longest = self.config.max_tokens - 1
        captions = [[self.decoder.tokens.encode(text)[:longest] for text in own] for own in examples.captions]
        return pack(examples.features, captions, self.decoder.tokens.end)

    def loss(self, samples: Sequence[PackedSample]) -> tuple[Tensor, Tensor]:
        prefixes = self.decoder.prefixes(np.stack([sample.vector for sample in samples]), self.config.prompt)
        with self.autocast():
            loss = predict(self.decoder, prefixes, [sample.tree for sample in samples]).cross_entropy()
        return loss, loss

    @torch.no_grad()
    def generate(self, images: Examples, guides: Sequence[str] | None = None) -> list[list[Candidate]]:
        if guides is not None:
            return [
                list(dict.fromkeys(self.sample(row[None], guide)[0]))
                for row, guide in zip(images.features, guides, strict=True)
            ]
        self.eval()
        found = []
        for start in range(0, len(images), SEARCH_BATCH):
            with self.autocast():
                found += beam_search(
                    self.decoder,
                    self.decoder.prefixes(images.features[start : start + SEARCH_BATCH], self.config.prompt),
                    beams=self.config.beams,
                    max_tokens=self.config.max_tokens,
                    end=self.decoder.tokens.end,
                    never=self.decoder.tokens.suppressed_tokens,
                )
        return as_candidates(found, self.decoder.tokens)

    def sample(self, features: np.ndarray, guide: str = "") -> list[list[Candidate]]:
        """Return each image's greedy caption and then random ones, which lean toward the words of `guide`."""
        requests = [Request(self.config.prompt, is_greedy=True), *[Request(self.config.prompt)] * SAMPLES]
        decoder = self.eval().decoder
        steering = decoder.tokens.first_tokens(guide)

        def write(rows: slice) -> list[list[Candidate | None]]:
            batch = features[rows]
            return sample_captions(
                decoder, batch, [requests] * len(batch), max_tokens=self.config.max_tokens, steering=steering
            )

        with self.autocast():
            written = within_memory(write, len(features))
        return [[caption for caption in own if caption] for own in written]
