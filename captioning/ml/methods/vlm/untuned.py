"""Captions from a pretrained chat-style vision model that has learned nothing from the dataset."""

import numpy as np
import torch
from PIL import Image

from captioning.ml.data import Candidate
from captioning.ml.devices import autocast, fast_dtype
from captioning.ml.encoders.pretrained import from_pretrained, pretrained_model
from captioning.ml.methods.vlm.config import PROMPT
from captioning.ml.methods.vlm.language_model import LanguageModel
from captioning.ml.methods.vlm.sampling import TEMPERATURE, TOP_K, sample_captions

SAMPLES = 7
MAX_TOKENS = 40
MAX_SIDE = 768


def sample_untuned(
    model: LanguageModel, features: np.ndarray, prompt: str, guide: str = ""
) -> list[list[Candidate]]:
    """Return a SmolVLM's greedy sentence about each image's cached tokens, and then random ones."""
    with autocast(model.device, model.inference_dtype):
        return sample_captions(
            model,
            model.prefixes(features, prompt),
            count=SAMPLES,
            max_tokens=MAX_TOKENS,
            # Otherwise it starts with "In this image we can see". Other prompts may want other words.
            opening="A" if prompt.startswith(PROMPT) else "",
            one_sentence=True,
            steering=model.first_tokens(guide),
        )


class ChatModel:
    """Any other chat-style vision model, run whole through its own processor and chat template."""

    def __init__(self, name: str, device: torch.device) -> None:
        from transformers import AutoModelForImageTextToText, AutoProcessor

        self.device, self.processor = device, from_pretrained(AutoProcessor, name)
        self.model = pretrained_model(AutoModelForImageTextToText, name).to(device)

    @torch.no_grad()
    def sample(self, image: Image.Image, prompt: str) -> list[Candidate]:
        """Return random answers to the prompt. A sentence that MAX_TOKENS cuts off is dropped."""
        image = image.copy()
        image.thumbnail((MAX_SIDE, MAX_SIDE))
        turn = {
            "role": "user",
            "content": [{"type": "image", "image": image}, {"type": "text", "text": prompt}],
        }
        inputs = self.processor.apply_chat_template(
            [turn], add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
        ).to(self.device)
        with autocast(self.device, fast_dtype(self.device)), torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            output = self.model.generate(
                **inputs,
                do_sample=True,
                temperature=TEMPERATURE,
                top_k=TOP_K,
                num_return_sequences=3,
                max_new_tokens=MAX_TOKENS,
                output_logits=True,
                return_dict_in_generate=True,
            )
        tokens = output.sequences[:, -len(output.logits) :]  # (answer, place)
        scores = self.model.compute_transition_scores(output.sequences, output.logits, normalize_logits=True)
        is_end = torch.isin(
            tokens, torch.tensor(self.model.generation_config.eos_token_id, device=self.device)
        )
        found = []
        for row, score, ends in zip(tokens, scores, is_end, strict=True):
            length = int(ends.int().argmax()) + 1 if ends.any() else len(row)
            text = " ".join(self.processor.decode(row[:length], skip_special_tokens=True).split())
            if not ends.any():
                text = text[: text.rfind(". ") + 1]  # its whole sentences
            found.append(Candidate(text, float(score[:length].mean().exp())))
        return [each for each in found if each.text]
