"""Captions from a chat-style vision model of any other family, which runs whole and can only write."""

from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor

from captioning.ml.data import Candidate
from captioning.ml.devices import autocast, fast_dtype, weights_dtype, within_memory
from captioning.ml.encoders.chat import Chat
from captioning.ml.encoders.pretrained import move_weights, whole_vlm
from captioning.ml.methods.vlm.sampling import TEMPERATURE, TOP_K
from captioning.ml.reasoning import without_reasoning

ANSWERS = 3  # for each image
MAX_SIDE = 768


class WholeModel:
    def __init__(self, name: str, device: torch.device) -> None:
        self.device = device
        self.model = move_weights(whole_vlm(name), device, weights_dtype(device))
        self.chat = Chat(name, self.model.config)
        self.tokenizer = self.chat.processor.tokenizer

    @torch.no_grad()
    def sample(
        self, pictures: Sequence[Image.Image], prompts: Sequence[str], max_tokens: int
    ) -> list[list[Candidate]]:
        """Return random answers to each picture's prompt. A sentence that is cut off is dropped."""
        small = [picture.copy() for picture in pictures]
        for picture in small:
            picture.thumbnail((MAX_SIDE, MAX_SIDE))
        with autocast(self.device, fast_dtype(self.device)), torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            return within_memory(
                lambda rows: self._sample(small[rows], prompts[rows], max_tokens), len(small)
            )

    def _sample(
        self, pictures: Sequence[Image.Image], prompts: Sequence[str], max_tokens: int
    ) -> list[list[Candidate]]:
        inputs = self.chat.inputs(
            pictures, [self._as_text(prompt) + self.chat.after_prompt for prompt in prompts]
        )
        output = self.model.generate(
            **inputs.to(self.device),
            do_sample=True,
            temperature=TEMPERATURE,
            top_k=TOP_K,
            num_return_sequences=ANSWERS,
            max_new_tokens=max_tokens,
            output_logits=True,
            return_dict_in_generate=True,
        )
        tokens = output.sequences[:, -len(output.logits) :]  # (answer, place)
        scores = self.model.compute_transition_scores(output.sequences, output.logits, normalize_logits=True)
        answers = list(map(self._candidate, tokens.cpu(), scores.cpu()))
        return [
            [answer for answer in answers[start : start + ANSWERS] if answer.text]
            for start in range(0, len(answers), ANSWERS)
        ]

    def _as_text(self, prompt: str) -> str:
        """Take out what the processor would read as a special token, such as a second image."""
        for token in self.tokenizer.added_tokens_decoder.values():
            if token.special:
                prompt = prompt.replace(token.content, " ")
        return prompt

    def _candidate(self, tokens: Tensor, log_probabilities: Tensor) -> Candidate:
        is_end = torch.isin(tokens, torch.tensor(self.model.generation_config.eos_token_id))
        length = int(is_end.int().argmax()) + 1 if is_end.any() else len(tokens)
        # The tags around reasoning can be special tokens, so those go last.
        answer = without_reasoning(self.tokenizer.decode(tokens[:length]))
        text = " ".join(self._as_text(answer).split())
        if not is_end.any():
            text = text[: text.rfind(". ") + 1]  # its whole sentences
        return Candidate(text, float(log_probabilities[:length].mean().exp()))
