"""ClipCap, CapDec and MAE-MilitIC are one model: encoder, optional MAE, mapper, prefix, decoder."""

import math
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from captioning.ml.data import Candidate, Examples, TrainingData
from captioning.ml.encoders.joint_space import (
    JointSpace,
    fit_joint_space,
    identity_space,
    modality_gap,
    pca_points,
)
from captioning.ml.encoders.loading import is_image_text, text_encoder
from captioning.ml.encoders.vectors import l2_normalize
from captioning.ml.methods.base import CaptionModel, as_candidates
from captioning.ml.methods.beam_search import beam_search
from captioning.ml.methods.packing import PackedSample, pack, predict
from captioning.ml.methods.prefix import mae
from captioning.ml.methods.prefix.alignment import alignment, fit_token_vectors
from captioning.ml.methods.prefix.config import COMPACT, MaeConfig, PrefixConfig
from captioning.ml.methods.prefix.decoder import compact_decoder, pretrained_decoder
from captioning.ml.methods.prefix.mappers import MAPPERS
from captioning.ml.methods.prefix.prompts import draw_prompts
from captioning.ml.methods.prefix.subspace import Subspace, packed_hashes
from captioning.ml.methods.vocabulary import PretrainedVocabulary, Vocabulary, WordVocabulary
from captioning.ml.training.trainer import Run
from moco_common.errors import MocoError

SEARCH_BATCH = 32
PICTURED_IMAGES = 200


class PrefixModel(CaptionModel):
    config: PrefixConfig

    def __init__(
        self,
        config: PrefixConfig,
        device: torch.device,
        space: JointSpace,
        subspace: Subspace | None,
        words: list[str],
    ) -> None:
        super().__init__(config, device)
        self.space = space
        self.subspace = subspace
        self.words = words
        self.vocabulary: Vocabulary
        if config.decoder == COMPACT:
            self.vocabulary = WordVocabulary(words)
            self.decoder = compact_decoder(len(words), config)
        else:
            self.decoder = pretrained_decoder(config, self.dtype)
            self.vocabulary = PretrainedVocabulary(config.decoder)
        self.mapper = MAPPERS[config.mapper](len(space.text_mean), self.decoder.width, config)
        self.token_vectors: Tensor | None = None  # for equation 6, in training only
        self.to(device)

    @classmethod
    def build(cls, config: PrefixConfig, data: TrainingData, run: Run) -> tuple[Self, list[PackedSample]]:
        examples = data.training
        owners = data.training.owners
        device = run.device

        def encode(texts: Sequence[str]) -> np.ndarray:
            return data.text_vectors(texts, _text_encoder_name(config)).astype(np.float32)

        encoded = encode(examples.texts)
        if is_image_text(config.encoder):
            space = identity_space(encoded.shape[1], examples.features.shape[1])
            images = space.images(examples.features)
        else:
            space, images = fit_joint_space(examples.features, encoded, owners)
        texts = space.texts(encoded)
        subspace = None
        if isinstance(config, MaeConfig):
            sentences = tuple(data.prompts or draw_prompts(examples.texts))
            prompts = space.texts(encode(sentences))
            hashes = packed_hashes(examples.hashes)[owners]
            subspace = Subspace(mae.make_basis(prompts, config), prompts, texts.astype(np.float16), hashes)
        words = WordVocabulary.learn(examples.texts).words if config.decoder == COMPACT else []
        network = cls(config, device, space, subspace, words)

        if isinstance(config, MaeConfig) and config.loss_weight:
            # The compact decoder's own embeddings start as noise and keep moving, so they cannot serve.
            embeddings = torch.from_numpy(encode(words)) if words else network.decoder.body.wte.weight
            captions = [[*network._tokens(text), network.vocabulary.end] for text in examples.texts]
            token_vectors = fit_token_vectors(embeddings, captions, torch.from_numpy(texts))
            network.token_vectors = token_vectors.to(device, network.dtype)
        if config.shares_prefix:
            return network, network._samples(network._augmented(examples, images).vectors, examples.captions)
        vectors = network._augment(images[owners], texts).vectors if config.is_oracle else texts
        return network, network._samples(vectors, [[text] for text in examples.texts])

    def extra_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"words": self.words}, {**vars(self.space), **(vars(self.subspace) if self.subspace else {})}

    @classmethod
    def restore(
        cls, config: PrefixConfig, facts: dict[str, Any], arrays: dict[str, np.ndarray], device: torch.device
    ) -> Self:
        def rebuilt(kind: Any) -> Any:
            return kind(*(arrays[field.name] for field in fields(kind)))

        subspace = rebuilt(Subspace) if isinstance(config, MaeConfig) else None
        return cls(config, device, rebuilt(JointSpace), subspace, facts["words"])

    def samples(self, examples: Examples) -> list[PackedSample]:
        vectors = self._augmented(examples, self.space.images(examples.features)).vectors
        return self._samples(vectors, examples.captions)

    def loss(self, samples: Sequence[PackedSample]) -> tuple[Tensor, Tensor]:
        vectors = torch.from_numpy(np.stack([sample.vector for sample in samples])).to(self.device)
        inputs = vectors
        if self.training and self.config.noise:
            noisy = nn.functional.normalize(vectors) + math.sqrt(self.config.noise) * torch.randn_like(
                vectors
            )
            inputs = nn.functional.normalize(noisy) * vectors.norm(dim=1, keepdim=True)
        with self.autocast():
            predictions = predict(self.decoder, self._prefixes(inputs), [sample.tree for sample in samples])
            generation = predictions.cross_entropy()
            if self.token_vectors is None or not self.training:
                return generation, generation
            assert isinstance(self.config, MaeConfig)
            rows = [row for row, sample in enumerate(samples) for _ in range(sample.captions)]
            cosine = alignment(predictions, self.token_vectors, vectors[rows])
        return (1 - self.config.loss_weight) * generation - self.config.loss_weight * cosine, generation

    def generate(self, images: Examples, guides: Sequence[str] | None = None) -> list[list[Candidate]]:
        vectors = self.space.images(images.features)
        if guides is None:
            written = self._decode(self._augmented(images, vectors).vectors)
            if not (isinstance(self.config, MaeConfig) and self.config.guide == "draft"):
                return written
            guides = [candidates[0].text for candidates in written]
        elif self.subspace is None:
            raise MocoError("Only an MAE model can be guided by text.")
        return self._decode(self._augment(vectors, self.text_vectors(guides)).vectors)

    def report(self, validation: Examples) -> dict[str, Any]:
        """The paper's figures 5 and 6, and how often the bound on equation 12 acted."""
        shown = validation.take(range(min(len(validation), PICTURED_IMAGES)))
        texts = self.text_vectors([captions[0] for captions in shown.captions])
        groups = {"Images": self.space.images(shown.features)}
        report: dict[str, Any] = {}
        if self.subspace:
            groups["Augmented"], bounded = self._augmented(shown, groups["Images"])
            report = {"bounded_share": float(bounded.mean()), "subspace_size": len(self.subspace.basis)}
        report["gaps"] = {
            name: {
                "gap": modality_gap(rows, texts),
                "cosine": float((l2_normalize(rows) * texts).sum(axis=1).mean()),
            }
            for name, rows in groups.items()
        }
        return {**report, "points": pca_points({**groups, "Captions": texts})}

    def text_vectors(self, texts: Sequence[str]) -> np.ndarray:
        return self.space.texts(
            text_encoder(_text_encoder_name(self.config), self.device).encode_texts(texts)
        )

    def _augmented(self, examples: Examples, images: np.ndarray) -> mae.Augmented:
        """The mapper's input under the model's own guide. A draft is written under the retrieved one."""
        if self.subspace is None:
            return mae.Augmented(images, np.zeros(len(images), dtype=bool))
        assert isinstance(self.config, MaeConfig)
        if self.config.is_oracle:
            if not all(examples.captions):
                raise MocoError("This model is an oracle: it needs a reference caption for each image.")
            return self._augment(images, self.text_vectors([captions[0] for captions in examples.captions]))
        if self.config.guide == "prompt":
            return self._augment(images, self.subspace.prompt_guides(images))
        return self._augment(images, self.subspace.retrieved_guides(images, examples.hashes))

    def _augment(self, images: np.ndarray, texts: np.ndarray) -> mae.Augmented:
        assert self.subspace and isinstance(self.config, MaeConfig)
        return mae.augment(images, texts, self.subspace.basis, self.config)

    def _tokens(self, text: str) -> list[int]:
        return self.vocabulary.encode(text)[: self.config.max_tokens - 1]

    def _samples(self, vectors: np.ndarray, captions: Sequence[list[str]]) -> list[PackedSample]:
        return pack(vectors, [list(map(self._tokens, texts)) for texts in captions], self.vocabulary.end)

    def _prefixes(self, vectors: Tensor) -> Tensor:
        # Layers are initialised for inputs of variance 1, and these vectors have length 1.
        return self.mapper(vectors * math.sqrt(vectors.shape[1]))

    @torch.no_grad()
    def _decode(self, vectors: np.ndarray) -> list[list[Candidate]]:
        self.eval()
        written = []
        for batch in torch.from_numpy(vectors).to(self.device).split(SEARCH_BATCH):
            with self.autocast():
                found = beam_search(
                    self.decoder,
                    self._prefixes(batch),
                    beams=self.config.beams,
                    max_tokens=self.config.max_tokens,
                    end=self.vocabulary.end,
                    never=self.vocabulary.suppressed_tokens,
                )
            written += as_candidates(found, self.vocabulary)
        return written


def _text_encoder_name(config: PrefixConfig) -> str:
    return config.encoder if is_image_text(config.encoder) else config.text_encoder
