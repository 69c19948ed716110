"""Pretrained models that need no captions of ours: an image captioner and an object detector."""

from collections.abc import Sequence

import torch
from PIL import Image

from captioning.ml.data import Candidate
from captioning.ml.devices import autocast, fast_dtype
from captioning.ml.encoders.pretrained import from_pretrained, pretrained_model, pretrained_tokenizer

BEAMS = 3
MAX_TOKENS = 40
DETECTION_THRESHOLD = 0.9  # the one that DETR's authors show their results with


class ImageCaptioner:
    def __init__(self, name: str, device: torch.device) -> None:
        from transformers import AutoImageProcessor, AutoModelForImageTextToText

        self.device = device
        self.model = pretrained_model(AutoModelForImageTextToText, name).to(device)
        self.processor = from_pretrained(AutoImageProcessor, name)
        self.tokenizer = pretrained_tokenizer(name)

    @torch.no_grad()
    def generate(self, images: Sequence[Image.Image]) -> list[list[Candidate]]:
        pixels = self.processor(images=list(images), return_tensors="pt")["pixel_values"].to(self.device)
        with autocast(self.device, fast_dtype(self.device)):
            output = self.model.generate(
                pixel_values=pixels,
                num_beams=BEAMS,
                num_return_sequences=BEAMS,
                max_new_tokens=MAX_TOKENS,
                output_scores=True,
                return_dict_in_generate=True,
            )
        texts = self.tokenizer.batch_decode(output.sequences, skip_special_tokens=True)
        found = list(map(Candidate, map(str.strip, texts), output.sequences_scores.float().exp().tolist()))
        return [found[start : start + BEAMS] for start in range(0, len(found), BEAMS)]


class Detector:
    def __init__(self, name: str, device: torch.device) -> None:
        from transformers import AutoImageProcessor, AutoModelForObjectDetection

        self.device = device
        self.model = pretrained_model(AutoModelForObjectDetection, name).to(device)
        self.processor = from_pretrained(AutoImageProcessor, name)

    @torch.no_grad()
    def detect(self, image: Image.Image) -> list[tuple[str, float]]:
        """A class name and a score for each object, surest first."""
        with autocast(self.device, fast_dtype(self.device)):
            output = self.model(**self.processor(images=image, return_tensors="pt").to(self.device))
        output.logits = output.logits.float()
        output.pred_boxes = output.pred_boxes.float()
        found = self.processor.post_process_object_detection(output, threshold=DETECTION_THRESHOLD)[0]
        names = [self.model.config.id2label[label] for label in found["labels"].tolist()]
        return sorted(zip(names, found["scores"].tolist(), strict=True), key=lambda pair: -pair[1])
