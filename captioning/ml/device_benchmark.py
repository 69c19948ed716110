"""Times the vision-language model on a device, beside plain batched transformers with the same model."""

import time
from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple

import torch
from PIL import Image

from captioning.ml.devices import images_at_once, weights_dtype, within_memory
from captioning.ml.encoders.loading import image_encoder, load_once
from captioning.ml.encoders.pretrained import from_pretrained, pretrained_model
from captioning.ml.methods.vlm.config import PROMPT, Brief
from captioning.ml.methods.vlm.language_model import LanguageModel
from captioning.ml.methods.vlm.sampling import TEMPERATURE, TOP_K
from captioning.ml.methods.vlm.untuned import CAPTIONS, MAX_TOKENS, sample_untuned

ROUNDS = 3
Pictures = Sequence[Image.Image]


class Speeds(NamedTuple):
    """Images a second, from decoded pictures to CAPTIONS sentences for each."""

    batch: int
    ours: float
    plain: float


def compare_speeds(name: str, pictures: Pictures, device: torch.device) -> Speeds:
    """Time both on one batch. The plain side gets the better of that batch and a quarter of it."""
    size = images_at_once(device)
    batch = [pictures[number % len(pictures)] for number in range(size)]
    ours = _images_a_second(_our_writer(name, device), batch)
    plain_writer = _plain_writer(name, device)
    plain = max(_images_a_second(plain_writer, batch[:count]) for count in (size, size // 4))
    return Speeds(size, ours, plain)


def _images_a_second(write: Callable[[Pictures], object], batch: Pictures) -> float:
    seconds = []
    for number in range(ROUNDS + 1):
        # Pictures that differ from round to round keep any cache out of it.
        turned = [picture.rotate(number) for picture in batch]
        start = time.perf_counter()
        write(turned)  # It returns text, so the device has finished.
        seconds.append(time.perf_counter() - start)
    return len(batch) / median(seconds[1:])  # The first round only warms up.


def _our_writer(name: str, device: torch.device) -> Callable[[Pictures], object]:
    encoder = image_encoder(name, device)
    model = load_once(LanguageModel, name, device)
    return lambda pictures: sample_untuned(model, encoder.encode_images(pictures), [Brief()] * len(pictures))


def _plain_writer(name: str, device: torch.device) -> Callable[[Pictures], object]:
    """Use the same tile, weights, number of sentences and longest sentence as ours."""
    from transformers import AutoModelForImageTextToText, AutoProcessor

    dtype = weights_dtype(device)
    model = pretrained_model(AutoModelForImageTextToText, name, dtype=dtype).to(device)
    tile = {"longest_edge": model.config.vision_config.image_size}
    processor = from_pretrained(AutoProcessor, name, do_image_splitting=False, size=tile)
    turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": PROMPT}]}
    prompt = processor.apply_chat_template([turn], add_generation_prompt=True) + " A"
    ends = processor.tokenizer.convert_tokens_to_ids([".", processor.end_of_utterance_token])

    def write(pictures: Pictures) -> list[list[str]]:
        images = [[picture] for picture in pictures]
        inputs = processor(text=[prompt] * len(images), images=images, return_tensors="pt").to(device, dtype)
        tokens = model.generate(
            **inputs,
            do_sample=True,
            temperature=TEMPERATURE,
            top_k=TOP_K,
            num_return_sequences=CAPTIONS,
            max_new_tokens=MAX_TOKENS,
            eos_token_id=ends,
        )
        texts = processor.batch_decode(tokens[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        return [texts[start : start + CAPTIONS] for start in range(0, len(texts), CAPTIONS)]

    return lambda pictures: within_memory(lambda rows: write(pictures[rows]), len(pictures))
