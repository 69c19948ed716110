"""Times the vision-language model on a device, beside plain batched transformers with the same model."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from typing import NamedTuple

import torch
from PIL import Image

from captioning.ml.devices import images_at_once, weights_dtype, within_memory
from captioning.ml.encoders.loading import image_encoder
from captioning.ml.encoders.pretrained import from_pretrained, pretrained_model
from captioning.ml.methods.vlm.checker import check_sentences
from captioning.ml.methods.vlm.config import PROMPT, Brief
from captioning.ml.methods.vlm.language_model import untuned_model
from captioning.ml.methods.vlm.sampling import TEMPERATURE, TOP_K
from captioning.ml.methods.vlm.untuned import CAPTIONS, MAX_TOKENS, sample_untuned

ROUNDS = 3
_CHECKED = [
    f"A {colour} truck stands on a road beside some {colour} houses."
    for colour in ("red", "blue", "green", "white", "black", "brown", "gray")
]
Pictures = Sequence[Image.Image]


class Speeds(NamedTuple):
    """Images a second, from decoded pictures to CAPTIONS sentences. Ours include any careful search."""

    batch: int
    ours: float
    checked: float  # ours, with a check of each sentence
    plain: float


def compare_speeds(name: str, pictures: Pictures, device: torch.device) -> Speeds:
    """Time both on one batch. The plain side gets the better of that batch and a quarter of it."""
    size = images_at_once(device)
    batch = [pictures[number % len(pictures)] for number in range(size)]
    ours = _images_a_second(partial(_write, name, device, checking=False), batch)
    checked = _images_a_second(partial(_write, name, device, checking=True), batch)
    plain_writer = _plain_writer(name, device)
    plain = max(_images_a_second(plain_writer, batch[:count]) for count in (size, size // 4))
    return Speeds(size, ours, checked, plain)


def _images_a_second(write: Callable[[Pictures], object], batch: Pictures) -> float:
    seconds = []
    for number in range(ROUNDS + 1):
        # Pictures that differ from round to round keep any cache out of it.
        turned = [picture.rotate(number) for picture in batch]
        start = time.perf_counter()
        write(turned)  # It decodes text, so the device has finished.
        seconds.append(time.perf_counter() - start)
    return len(batch) / median(seconds[1:])  # The first round only warms up.


def _write(name: str, device: torch.device, pictures: Pictures, *, checking: bool) -> None:
    model = untuned_model(name, device)
    features = image_encoder(name, device).encode_images(pictures)
    sample_untuned(model, features, [Brief()] * len(pictures))
    if checking:
        # Fixed sentences of the usual length, so that the time does not depend on what the weights write.
        check_sentences(model, features, [_CHECKED] * len(pictures))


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
