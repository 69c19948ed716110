"""The language half of a SmolVLM or Idefics3 model, which continues a prompt that holds image tokens."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from captioning.ml import calibration
from captioning.ml.devices import fast_dtype, weights_dtype
from captioning.ml.encoders.pretrained import from_pretrained, model_type, move_weights, pretrained_model
from captioning.ml.encoders.vlm import TUNABLE_TYPES
from captioning.ml.int8 import DECODER_SMOOTHING, quantize, uses_int8
from captioning.ml.methods.decoder import Decoder
from captioning.ml.methods.vlm.config import PROMPT
from moco_common.english import FUNCTION_WORDS
from moco_common.errors import MocoError

_PLACEHOLDER = "PROMPT"
_GLOBAL_IMAGE = "<global-img>"  # marks the tile that shows the whole image


class LanguageModel(Decoder):
    """It is also the vocabulary that turns captions into tokens and back."""

    def __init__(self, name: str, device: torch.device, dtype: torch.dtype | None = None) -> None:
        """Load the weights in `dtype`, or else in the type that the device computes in."""
        from transformers import AutoModelForImageTextToText, AutoProcessor

        if (kind := model_type(name)) not in TUNABLE_TYPES:
            raise MocoError(f"Only SmolVLM and Idefics3 models can be fine-tuned, and {name} is {kind}.")
        whole = pretrained_model(AutoModelForImageTextToText, name, dtype="auto")
        super().__init__(whole.model.text_model)
        self.head = whole.lm_head
        self.device = device
        move_weights(self, device, dtype or weights_dtype(device))

        self.processor = from_pretrained(AutoProcessor, name)
        self.tokenizer = self.processor.tokenizer
        self.end: int = self.tokenizer.convert_tokens_to_ids(self.processor.end_of_utterance_token)
        special_tokens = self.tokenizer.added_tokens_decoder.keys()
        self.suppressed_tokens: Sequence[int] = sorted(special_tokens - {self.end})
        self._before_image, self._after_image, self._after_prompt = self._split_chat_template()
        self._matching: dict[Callable[[str], object], Tensor] = {}

    @cached_property
    def inference_dtype(self) -> torch.dtype:
        """The type to autocast to. On a CPU, asking turns the layers to integers, which cannot be trained."""
        if not uses_int8(self.device):
            return fast_dtype(self.device)
        answer = self.encode(" ".join(calibration.CAPTIONS))
        ids = torch.tensor([*self._before_image, *self._after_image, *self.encode_prompt(PROMPT), *answer])

        def calibrate() -> Tensor:
            return self.logits(self.body(input_ids=ids[None]).last_hidden_state)

        quantize(self, calibrate, DECODER_SMOOTHING, keep_floats=False)
        return torch.float32

    @cached_property
    def token_texts(self) -> list[str]:
        """The text of each token that the model can give a logit to."""
        tokens = [[token] for token in range(len(self.tokenizer))]
        texts = self.tokenizer.batch_decode(tokens, clean_up_tokenization_spaces=False)
        return texts + [""] * (self.body.config.vocab_size - len(texts))

    def tokens_matching(self, test: Callable[[str], object]) -> Tensor:
        """Say for each token of the vocabulary whether its text passes the test. The answer is kept."""
        if test not in self._matching:
            matches = [bool(test(text)) for text in self.token_texts]
            self._matching[test] = torch.tensor(matches, device=self.device)
        return self._matching[test]

    def logits(self, states: Tensor) -> Tensor:
        return self.head(states)

    def encode(self, text: str) -> list[int]:
        """Return the tokens of an answer."""
        return self._encode_as_text(" " + " ".join(text.split()))

    def encode_with_spans(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        """Return the tokens of an answer, and where each starts and ends in its text."""
        options = {"add_special_tokens": False, "split_special_tokens": True, "return_offsets_mapping": True}
        encoded = self.tokenizer(" " + text, **options)
        return encoded["input_ids"], [(start - 1, end - 1) for start, end in encoded["offset_mapping"]]

    def encode_prompt(self, prompt: str) -> list[int]:
        """Return the tokens that follow an image, up to where the model's answer starts."""
        return self._encode_as_text(prompt) + self._after_prompt

    def decode(self, ids: Sequence[int]) -> str:
        text = self.tokenizer.decode(ids, clean_up_tokenization_spaces=False)
        return " ".join(text.replace("\0", "").split())

    def first_tokens(self, text: str) -> set[int]:
        """Return the first token of each word of `text`, leaving out words such as "the"."""
        words = [word for word in re.findall(r"\w+", text) if word.lower() not in FUNCTION_WORDS]
        return {self.encode(word)[0] for word in words}

    def prefixes(self, features: np.ndarray, prompt: str | None = None) -> Tensor:
        """Put each image's cached tokens into the chat, giving (image, place, width).

        With no prompt, the chat stops after the image.
        """
        images = torch.tensor(features, device=self.device).float().unflatten(1, (-1, self.width))
        following = self._after_image if prompt is None else self._after_image + self.encode_prompt(prompt)
        before = self.embed(torch.tensor([self._before_image], device=self.device))
        after = self.embed(torch.tensor([following], device=self.device))
        count = len(images)
        return torch.cat([before.expand(count, -1, -1), images, after.expand(count, -1, -1)], dim=1)

    def _encode_as_text(self, text: str) -> list[int]:
        # A caption that spells out a special token is still only text.
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)

    def _split_chat_template(self) -> list[list[int]]:
        """Return the tokens before the image, between the image and the prompt, and after the prompt."""
        processor = self.processor
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": _PLACEHOLDER}]}
        chat = processor.apply_chat_template([turn], add_generation_prompt=True)
        before, _, rest = chat.partition(processor.image_token)
        between, _, after = rest.partition(_PLACEHOLDER)
        border = processor.fake_image_token
        parts = [before + border + _GLOBAL_IMAGE, border + between, after]
        return [self.tokenizer.encode(part, add_special_tokens=False) for part in parts]
