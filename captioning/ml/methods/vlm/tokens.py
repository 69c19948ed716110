"""Turns prompts and answers into the tokens of a vision-language model's chat, and back."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from captioning.ml.encoders.chat import Chat
from moco_common.english import FUNCTION_WORDS


class ChatTokens:
    """A chat is `before_image`, the image's tokens, `after_image`, a prompt, an answer, and `end`."""

    def __init__(self, name: str, config: Any, device: torch.device) -> None:
        chat = Chat(name, config)
        self.tokenizer = chat.processor.tokenizer
        self.side = chat.side
        self.device = device
        self._vocabulary_size: int = config.get_text_config().vocab_size

        blank = Image.new("RGB", (chat.side, chat.side))
        ids = chat.inputs([blank], [""])["input_ids"][0].tolist()
        start = ids.index(config.image_token_id)
        self.image_length: int = ids.count(config.image_token_id)
        self.before_image: list[int] = ids[:start]
        self.after_image: list[int] = ids[start + self.image_length :]
        self._after_prompt: list[int] = self.tokenizer.encode(chat.after_prompt, add_special_tokens=False)
        self.answer_indent = "" if chat.after_prompt[-1].isspace() else " "

        # The model ends its turn with the token that ends the person's.
        added = self.tokenizer.added_tokens_decoder
        self.end: int = next(
            token for token in self._after_prompt if token in added and added[token].content.strip()
        )
        marks = {token for token, entry in added.items() if entry.content.strip()}  # Gemma adds spaces too.
        self.suppressed_tokens: Sequence[int] = sorted(marks - {self.end})
        self._matching: dict[Callable[[str], object], Tensor] = {}

    @cached_property
    def texts(self) -> list[str]:
        """The text of each token that the model can give a logit to."""
        tokens = [[token] for token in range(min(len(self.tokenizer), self._vocabulary_size))]
        texts = self.tokenizer.batch_decode(tokens, clean_up_tokenization_spaces=False)
        return texts + [""] * (self._vocabulary_size - len(texts))

    @cached_property
    def is_suppressed(self) -> Tensor:
        """Say for each token of the vocabulary whether no caption may hold it."""
        suppressed = torch.tensor(self.suppressed_tokens, dtype=torch.long)
        return torch.isin(torch.arange(self._vocabulary_size), suppressed).to(self.device)

    def matching(self, test: Callable[[str], object]) -> Tensor:
        """Say for each token of the vocabulary whether its text passes the test. The answer is kept."""
        if test not in self._matching:
            matches = [bool(test(text)) for text in self.texts]
            self._matching[test] = torch.tensor(matches, device=self.device)
        return self._matching[test]

    def encode(self, text: str) -> list[int]:
        """Return the tokens of an answer."""
        return self._encode_as_text(self.answer_indent + " ".join(text.split()))

    def encode_with_spans(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        """Return the tokens of an answer, and where each starts and ends in its text."""
        options = {"add_special_tokens": False, "split_special_tokens": True, "return_offsets_mapping": True}
        encoded = self.tokenizer(self.answer_indent + text, **options)
        shift = len(self.answer_indent)
        return encoded["input_ids"], [
            (start - shift, end - shift) for start, end in encoded["offset_mapping"]
        ]

    def encode_prompt(self, prompt: str) -> list[int]:
        """Return the tokens that follow an image, up to where the model's answer starts."""
        return self._encode_as_text(prompt) + self._after_prompt

    def decode(self, ids: Sequence[int]) -> str:
        text = self.tokenizer.decode(ids, clean_up_tokenization_spaces=False)
        return " ".join(text.replace("\0", "").split())

    def first_tokens(self, text: str) -> set[int]:
        """Return the first token of each word of `text`, leaving out words such as "the"."""
        words = [word for word in re.findall(r"\w+", text) if word.lower() not in FUNCTION_WORDS]
        return {self._encode_as_text(" " + word)[0] for word in words}

    def _encode_as_text(self, text: str) -> list[int]:
        # A caption that spells out a special token is still only text.
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
