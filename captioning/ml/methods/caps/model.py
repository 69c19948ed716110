"""Caps Captioning as one model: features from the CNN and the capsules, joined, then the GRU."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from captioning.ml.data import Candidate, Examples, TrainingData
from captioning.ml.encoders.image import square
from captioning.ml.methods.base import CaptionModel, as_candidates
from captioning.ml.methods.caps.config import CapsConfig
from captioning.ml.methods.caps.decoder import GruDecoder
from captioning.ml.methods.caps.features import FeatureExtractor, pretrained_cnn, train_extractor
from captioning.ml.methods.vocabulary import WordVocabulary
from captioning.ml.training.trainer import Run
from moco_common.english import class_key
from moco_common.errors import MocoError

TOP_LABELS = 5
SENTENCES_A_LABEL = 3
SEARCH_BATCH = 64
RECONSTRUCTIONS = 8


@dataclass(frozen=True)
class SentenceSample:
    features: np.ndarray
    tokens: list[int]  # a start token, the words, the end token

    captions = 1

    @property
    def length(self) -> int:
        return len(self.tokens)

    @property
    def targets(self) -> int:
        return len(self.tokens) - 1


class CapsModel(CaptionModel):
    config: CapsConfig

    def __init__(
        self,
        config: CapsConfig,
        device: torch.device,
        extractor: FeatureExtractor,
        facts: dict[str, Any],
        centre: np.ndarray,
        scale: np.ndarray,
    ) -> None:
        super().__init__(config, device)
        self.extractor = extractor
        self.facts = facts
        self.centre = centre
        self.scale = scale
        self.vocabulary = WordVocabulary(facts["words"])
        self.decoder = GruDecoder(len(centre), len(facts["words"]), config).to(device)
        self._last: tuple[Examples, np.ndarray] | None = None

    @classmethod
    def build(cls, config: CapsConfig, data: TrainingData, run: Run) -> tuple[Self, list[SentenceSample]]:
        examples = data.training
        extractor, facts = train_extractor(config, data, run)
        blocks = extractor.blocks(examples, run.callback)
        centre = np.concatenate([block.mean(axis=0) for block in blocks])
        # One scale a block gives the CNN and the capsules an equal say.
        scale = np.concatenate([np.full_like(b[0], b.var(axis=0).mean() ** 0.5 + 1e-6) for b in blocks])
        knowledge = _knowledge(config, data, run)
        sentences = [*examples.texts, *(text for texts in knowledge for text in texts)]
        vocabulary = WordVocabulary.learn(sentences)
        in_captions = {token for text in examples.texts for token in vocabulary.encode(text)}
        writable = (in_captions | {vocabulary.end}).difference(vocabulary.suppressed_tokens)
        facts |= {
            "words": vocabulary.words,
            "never_written": [token for token in range(len(vocabulary.words)) if token not in writable],
            "knowledge_sentences": len(sentences) - len(examples.texts),
        }
        torch.manual_seed(config.seed)  # The stages drew random numbers, unless they were resumed.
        network = cls(config, run.device, extractor, facts, centre, scale)
        features = (np.hstack(blocks) - centre) / scale
        return network, [
            *network._samples(features, examples.captions, network.decoder.caption_start),
            *network._samples(features, knowledge, network.decoder.knowledge_start),
        ]

    def extra_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {
            f"{classifier.stage}.{name}": value.cpu().numpy()
            for classifier in self.extractor.classifiers
            for name, value in classifier.weights().items()
        }
        return self.facts, {"centre": self.centre, "scale": self.scale, **arrays}

    @classmethod
    def restore(
        cls, config: CapsConfig, facts: dict[str, Any], arrays: dict[str, np.ndarray], device: torch.device
    ) -> Self:
        extractor = FeatureExtractor(config, len(facts["classes"]), device)
        for classifier in extractor.classifiers:
            classifier.load_weights(
                {name: torch.tensor(arrays[f"{classifier.stage}.{name}"]) for name in classifier.weights()}
            )
        return cls(config, device, extractor, facts, arrays["centre"], arrays["scale"])

    def features(self, images: Examples) -> np.ndarray:
        # Each epoch asks for the same validation images, whose pixels are slow to read.
        if self._last is None or self._last[0] is not images:
            self._last = images, (np.hstack(self.extractor.blocks(images)) - self.centre) / self.scale
        return self._last[1]

    def samples(self, examples: Examples) -> list[SentenceSample]:
        return self._samples(self.features(examples), examples.captions, self.decoder.caption_start)

    def loss(self, samples: Sequence[SentenceSample]) -> tuple[Tensor, Tensor]:
        features = torch.from_numpy(np.stack([sample.features for sample in samples])).to(self.device)
        rows = [torch.tensor(sample.tokens) for sample in samples]
        tokens = pad_sequence(rows, batch_first=True, padding_value=-1).to(self.device)
        taught = tokens[:, 1:] >= 0
        outputs, _ = self.decoder(tokens[:, :-1].clamp(min=0), *self.decoder.start(features))
        with self.autocast():
            logits = self.decoder.output(outputs[taught])
        loss = nn.functional.cross_entropy(logits.float(), tokens[:, 1:][taught])
        return loss, loss

    def generate(self, images: Examples, guides: Sequence[str] | None = None) -> list[list[Candidate]]:
        if guides is not None:
            raise MocoError("Only an MAE model can be guided by text.")
        self.eval()
        found = [
            beams
            for batch in torch.from_numpy(self.features(images)).to(self.device).split(SEARCH_BATCH)
            for beams in self.decoder.search(
                batch,
                beams=self.config.beams,
                max_tokens=self.config.max_tokens,
                end=self.vocabulary.end,
                never=torch.tensor(self.facts["never_written"]),
            )
        ]
        return as_candidates(found, self.vocabulary)

    @torch.no_grad()
    def classify(self, images: Examples) -> list[str]:
        """The class of each image's longest capsule."""
        capsules = self.extractor.capsules
        assert capsules
        classes = []
        for load in images.pictures:
            colours = capsules.colours([square(load(), capsules.side)])
            longest = capsules.eval().scores(colours).argmax()
            classes.append(self.facts["classes"][longest])
        return classes

    @torch.no_grad()
    def report(self, validation: Examples) -> dict[str, Any]:
        report = {key: value for key, value in self.facts.items() if key not in ("words", "never_written")}
        if capsules := self.extractor.capsules:
            shown = validation.take(range(min(len(validation), RECONSTRUCTIONS)))
            colours = capsules.colours([square(load(), capsules.side) for load in shown.pictures])
            rebuilt = capsules.rebuilt(capsules.eval().features(colours))
            report["reconstructions"] = [
                {"sha256": sha256, "name": name, "png": _png(picture)}
                for sha256, name, picture in zip(shown.hashes, self.classify(shown), rebuilt, strict=True)
            ]
        return report

    def _samples(self, features: np.ndarray, texts: Sequence[list[str]], start: int) -> list[SentenceSample]:
        longest = self.config.max_tokens - 1
        end = self.vocabulary.end
        return [
            SentenceSample(row, [start, *self.vocabulary.encode(text)[:longest], end])
            for row, own in zip(features, texts, strict=True)
            for text in own
        ]


def _knowledge(config: CapsConfig, data: TrainingData, run: Run) -> list[list[str]]:
    """For each training image, the sentences about the labels that the pretrained CNN gives it."""
    if not config.knowledge:
        return [[] for _ in data.training.hashes]
    labels = pretrained_cnn(config, run.device).top_labels(data.training.features, TOP_LABELS)
    wanted = {class_key(label) for own in labels for label in own}
    if not (known := wanted & data.knowledge.keys()):
        raise MocoError(
            "The knowledge store has no entry for this CNN's labels. Add some, or set knowledge to false."
        )
    run.callback.note(
        f"The knowledge store has {len(known):,} of the {len(wanted):,} labels that the CNN gave."
    )
    return [
        [text for label in own for text in data.knowledge.get(class_key(label), [])[:SENTENCES_A_LABEL]]
        for own in labels
    ]


def _png(colours: Tensor) -> str:
    file = io.BytesIO()
    Image.fromarray((colours.permute(1, 2, 0) * 255).byte().cpu().numpy()).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()
