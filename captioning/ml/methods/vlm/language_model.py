"""The language half of a SmolVLM or Idefics3 model, which continues a prompt that holds image tokens."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from captioning.ml import calibration
from captioning.ml.devices import fast_dtype
from captioning.ml.encoders.pretrained import from_pretrained, model_type, pretrained_model
from captioning.ml.encoders.vlm import TUNABLE_TYPES
from captioning.ml.int8 import DECODER_SMOOTHING, quantize, uses_int8
from captioning.ml.methods.decoder import Decoder
from captioning.ml.methods.vlm.config import PROMPT
from moco_common.english import FUNCTION_WORDS
from moco_common.errors import MocoError


class LanguageModel(Decoder):
    """It is also the vocabulary that turns captions into tokens and back."""

    def __init__(self, name: str, device: torch.device) -> None:
        from transformers import AutoModelForImageTextToText, AutoProcessor

        if (kind := model_type(name)) not in TUNABLE_TYPES:
            raise MocoError(f"Only SmolVLM and Idefics3 models can be fine-tuned, and {name} is {kind}.")
        whole = pretrained_model(AutoModelForImageTextToText, name)
        super().__init__(whole.model.text_model)
        self.head, self.device = whole.lm_head, device
        self.processor = from_pretrained(AutoProcessor, name)
        self.tokenizer = self.processor.tokenizer
        self.end: int = self.tokenizer.convert_tokens_to_ids(self.processor.end_of_utterance_token)
        self.suppressed_tokens: Sequence[int] = sorted(
            self.tokenizer.added_tokens_decoder.keys() - {self.end}
        )
        self._around_image = lru_cache(8)(self._split_prompt)
        self.to(device)

    @cached_property
    def inference_dtype(self) -> torch.dtype:
        """The type to autocast to. On a CPU, asking turns the layers to integers, which cannot be trained."""
        if not uses_int8(self.device):
            return fast_dtype(self.device)
        ids = torch.cat(
            [*self._around_image(PROMPT), torch.tensor(self.encode(" ".join(calibration.CAPTIONS)))]
        )
        quantize(
            self, lambda: self.logits(self.body(input_ids=ids[None]).last_hidden_state), DECODER_SMOOTHING
        )
        return torch.float32

    def logits(self, states: Tensor) -> Tensor:
        return self.head(states)

    def encode(self, text: str) -> list[int]:
        # A caption that spells out a special token is still only text.
        spaced = " " + " ".join(text.split())
        return self.tokenizer.encode(spaced, add_special_tokens=False, split_special_tokens=True)

    def decode(self, ids: Sequence[int]) -> str:
        text = self.tokenizer.decode(ids, clean_up_tokenization_spaces=False)
        return " ".join(text.replace("\0", "").split())

    def first_tokens(self, text: str) -> set[int]:
        """Return the first token of each word of `text`, leaving out words such as "the"."""
        return {
            self.encode(word)[0] for word in re.findall(r"\w+", text) if word.lower() not in FUNCTION_WORDS
        }

    def prefixes(self, features: np.ndarray, prompt: str) -> Tensor:
        """Put each image's cached tokens into the chat prompt, giving (image, place, width)."""
        images = torch.tensor(features, device=self.device).float().unflatten(1, (-1, self.width))
        before, after = (self.embed(ids).expand(len(images), -1, -1) for ids in self._around_image(prompt))
        return torch.cat([before, images, after], dim=1)

    def _split_prompt(self, prompt: str) -> list[Tensor]:
        """Return the token ids before the image and after it."""
        own = self.processor
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": prompt}]}
        before, after = own.apply_chat_template([turn], add_generation_prompt=True).split(own.image_token, 1)
        parts = before + own.fake_image_token + own.global_image_tag, own.fake_image_token + after
        return [
            torch.tensor(self.tokenizer.encode(part, add_special_tokens=False), device=self.device)
            for part in parts
        ]
