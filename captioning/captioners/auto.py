"""The `auto` captioner: one ranker chooses among the captions of similar images and those of the models."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from captioning.captioners.base import Captioner
from captioning.captioners.generations import Samples, cached_samples, samples_of
from captioning.captioners.promotion import evaluate_new_models
from captioning.captioners.registry import CaptionerSpec, register
from captioning.captioners.sources import load_sources
from captioning.embeddings.content import ContentEncoders
from captioning.embeddings.services import text_vectors
from captioning.ml.data import Examples
from captioning.ml.encoders.joint_space import MAX_FITTED_IMAGES
from captioning.ml.encoders.vectors import evenly_spaced
from captioning.ml.retrieval.candidates import Pool, PoolBuilder, Source
from captioning.ml.retrieval.gallery import Gallery
from captioning.ml.retrieval.ranker import MIN_PREFILL_CONFIDENCE, Ranker
from captioning.models import Learning
from captioning.training.data import MIN_IMAGES
from datasets.core.suggestions import MAX_SUGGESTIONS, SuggestionDraft
from datasets.curation.text_checks import typo_check
from datasets.models import Dataset, Flag, Snapshot, Split
from datasets.models.dataset import LEARNING_SPLITS
from datasets.snapshots.services import FrozenImage, current_images, read_snapshot
from worker.context import JobContext
from worker.db.id_lists import id_list

REFIT_GROWTH = 1.25
CALIBRATION_IMAGES = 100
_BATCH = 200
_LOAD_BATCH = 10_000


class Prediction(NamedTuple):
    suggestions: list[SuggestionDraft]
    # What completion draws on. Together their weights add up to 1.
    neighbours: list[tuple[int, float]]  # similar images' ids
    samples: list[tuple[str, float]]  # a vision-language model's captions


class AutoCaptioner(Captioner):
    """It knows no captions until `learn` is called, and ranks by its prior until `calibrate` is."""

    name = "auto"

    def __init__(self, dataset: Dataset, job: JobContext) -> None:
        evaluate_new_models(dataset, job)
        self.dataset, self.encoders = dataset, ContentEncoders.available(job)
        self.sources, missing = load_sources(dataset, job)
        self.warnings = [
            f"`auto` did without a model. {why}" for why in (*missing, self.encoders.missing) if why
        ]
        self.known: dict[int, FrozenImage] = {}
        self.gallery: Gallery | None = None
        self.fitted_size = 0
        self.ranker, self.encoders_used = Ranker(), self.encoders.names
        self._ids_of: dict[str, set[int]] = defaultdict(set)
        self._is_clean = typo_check(dataset, set())
        self.model_hashes = {sha256 for each in self.sources.values() for sha256 in each.learned_hashes}
        self.seed = next((each.seed for each in self.sources.values() if each.seed is not None), None)
        self.runs_alone = any(each.runs_alone for each in self.sources.values())
        self.save_every = 40 if Source.VLM in self.sources else Captioner.save_every

    def learn(self, images: Iterable[FrozenImage], job: JobContext, forget: Iterable[int] = ()) -> None:
        """Take in new or changed images outside `val` and `test`, refitting only after much change."""
        images, touched = list(images), {}
        for pk in (*forget, *(image.id for image in images)):
            if old := self.known.pop(pk, None):
                self._ids_of[old.sha256].remove(pk)
                touched[old.sha256] = True
        for image in images:
            if image.captions and image.split in LEARNING_SPLITS:
                self.known[image.id] = image
                self._ids_of[image.sha256].add(image.id)
                touched[image.sha256] = True
        hashes = [sha256 for sha256, ids in self._ids_of.items() if ids]
        if len(hashes) < MIN_IMAGES:
            self.gallery, self.fitted_size = None, 0
        elif not self.fitted_size / REFIT_GROWTH < len(hashes) < self.fitted_size * REFIT_GROWTH:
            self._refit(hashes, job)
        elif self.gallery:
            for sha256 in filter(self.gallery.__contains__, touched):
                self.gallery.set_captions(sha256, self._captions_of(sha256))
            self._add([sha256 for sha256 in touched if sha256 not in self.gallery], job)

    def held_out(self, validation: Iterable[FrozenImage]) -> list[FrozenImage]:
        """Choose captioned images that no model has learned from. It takes `validation` only if it must."""
        chosen: list[FrozenImage] = []
        for images in (self.known.values(), validation if self.model_hashes else ()):
            unseen = {image.sha256: image for image in images if image.captions}
            chosen += [unseen[sha256] for sha256 in sorted(unseen.keys() - self.model_hashes)]
            if len(chosen) >= CALIBRATION_IMAGES:
                break
        return chosen[:CALIBRATION_IMAGES] if self.gallery else []

    def calibrate(self, images: Sequence[FrozenImage], job: JobContext) -> None:
        """Fit the ranker on images from `held_out`."""
        if self.gallery and images:
            pools = [pool for pool, _ in self.pools(images, job)]
            captions = [[caption.text for caption in image.captions] for image in images]
            self.ranker = Ranker.fit(pools, captions, self.gallery.references, partial(text_vectors, job=job))

    def is_quick(self, images: Sequence[FrozenImage]) -> list[bool]:
        """Say for each image whether the slow source has already written its candidates."""
        slow = self.sources.get(Source.VLM)
        cached = cached_samples(slow, images) if slow else {}
        return [not slow or image.id in cached for image in images]

    def caption(self, images: Sequence[FrozenImage], job: JobContext) -> list[list[SuggestionDraft]]:
        return [prediction.suggestions for prediction in self.predict(images, job)]

    def predict(
        self, images: Sequence[FrozenImage], job: JobContext, *, avoid_own: bool = False
    ) -> list[Prediction]:
        """With `avoid_own`, an image's suggestions favour what its captions have not said."""
        predictions = []
        for image, (pool, written) in zip(images, self.pools(images, job), strict=True):
            own = [caption.text for caption in image.captions if avoid_own]
            places = self.ranker.choose(pool, MAX_SUGGESTIONS, list(text_vectors(own, job=job)))
            confidences, neighbours = self.ranker.confidences(pool).tolist(), self._neighbours(pool)
            suggestions = []
            for place in places:
                text, source, confidence = pool.texts[place], pool.sources[place], confidences[place]
                is_borrowed = source == Source.NEIGHBOURS
                name = "retrieval" if is_borrowed else self.sources[source].name
                origin = self._image_with(text, neighbours) if is_borrowed else None
                suggestions.append(
                    SuggestionDraft(
                        text, name, confidence, True, confidence >= MIN_PREFILL_CONFIDENCE, origin
                    )
                )
            samples = written.get(Source.VLM, [])
            share = bool(samples) * (self.ranker.generated_share if neighbours else 1.0)
            predictions.append(
                Prediction(
                    suggestions,
                    [(pk, round(weight * (1 - share), 5)) for pk, weight in neighbours],
                    [
                        (text, round(share * samples.count(text) / len(samples), 5))
                        for text in dict.fromkeys(samples)
                    ],
                )
            )
            job.progress(len(predictions), len(images), "Ranking captions")
        return self._hide_origins(predictions)

    def pools(
        self, images: Sequence[FrozenImage], job: JobContext
    ) -> Iterator[tuple[Pool, dict[Source, list[str]]]]:
        """Yield each image's shortlist, and all that each source wrote for it."""
        has_joint = bool(self.encoders.image_text)
        encode_joint = partial(self.encoders.joint_texts, job=job) if has_joint else None
        builder = PoolBuilder(self.gallery, partial(text_vectors, job=job), encode_joint, self._is_clean)
        for start in range(0, len(images), _BATCH):
            batch = images[start : start + _BATCH]
            with job.as_part(start, len(batch), len(images)):
                samples = {source: self._samples(source, batch, job) for source in self.sources}
            written = [
                {source: [each.text for each in own.get(image.id, [])] for source, own in samples.items()}
                for image in batch
            ]
            hashes = [image.sha256 for image in batch]
            features = self.encoders.features(hashes, job) if self.gallery else np.zeros((len(batch), 0))
            joint = self.encoders.joint_images(hashes, job) if has_joint else None
            examples = Examples(hashes, features, [[] for _ in batch])
            yield from zip(builder.pools(examples, joint, written), written, strict=True)

    def _samples(self, source: Source, images: Sequence[FrozenImage], job: JobContext) -> Samples:
        if source != Source.LABELS:
            return samples_of(self.sources[source], images, job)
        # With captions to learn from, the labels of held-out images stay unread, so that scores are honest.
        images = [image for image in images if image.split in LEARNING_SPLITS or not self.gallery]
        return dict(
            zip((image.id for image in images), self.sources[source].caption(images, job), strict=True)
        )

    def _refit(self, hashes: list[str], job: JobContext) -> None:
        self.gallery = None  # freed before its successor is made
        sample = self._examples([hashes[row] for row in evenly_spaced(len(hashes), MAX_FITTED_IMAGES)], job)
        self.gallery, self.fitted_size = Gallery(sample, partial(text_vectors, job=job)), len(hashes)
        self._is_clean = typo_check(self.dataset, set(sample.texts))
        self._add(hashes, job)

    def _add(self, hashes: list[str], job: JobContext) -> None:
        assert self.gallery
        for start in range(0, len(hashes), _LOAD_BATCH):
            self.gallery.add(self._examples(hashes[start : start + _LOAD_BATCH], job))

    def _examples(self, hashes: list[str], job: JobContext) -> Examples:
        return Examples(hashes, self.encoders.features(hashes, job), list(map(self._captions_of, hashes)))

    def _captions_of(self, sha256: str) -> list[str]:
        return [caption.text for pk in sorted(self._ids_of[sha256]) for caption in self.known[pk].captions]

    def _hide_origins(self, predictions: list[Prediction]) -> list[Prediction]:
        """Keep `borrowed_from` only for images that any annotator of the dataset may see with a caption."""
        origins = {each.borrowed_from or 0 for prediction in predictions for each in prediction.suggestions}
        images = self.dataset.images.filter(pk__in=id_list(origins)).exclude(
            split__in=self.dataset.blind_splits
        )
        flagged = Flag.objects.filter(resolved_at=None).values("image")
        shown = set(images.exclude(pk__in=flagged).values_list("id", flat=True))
        for prediction in predictions:
            prediction.suggestions[:] = [
                each if each.borrowed_from in shown else each._replace(borrowed_from=None)
                for each in prediction.suggestions
            ]
        return predictions

    def _neighbours(self, pool: Pool) -> list[tuple[int, float]]:
        near, hashes = pool.neighbours.top(), self.gallery.hashes if self.gallery else []
        ids = [min(self._ids_of[hashes[row]]) for row in near.rows]
        return list(zip(ids, near.weights.tolist(), strict=True))

    def _image_with(self, text: str, neighbours: list[tuple[int, float]]) -> int | None:
        """Return the id of the nearest image that has this caption."""
        for pk, _ in neighbours:
            if any(caption.text == text for caption in self.known[pk].captions):
                return pk
        return None


def fitted_auto(dataset: Dataset, images: Iterable[FrozenImage], job: JobContext) -> AutoCaptioner:
    """Return an `auto` that has learned from `images`, and from the dataset that this one starts from."""
    images, auto = list(images), AutoCaptioner(dataset, job)
    other = Learning.of(dataset).start_from
    auto.learn([*images, *(current_images(other) if other else ())], job)
    auto.calibrate(auto.held_out(image for image in images if image.split == Split.VAL), job)
    auto.learned_hashes = {*(image.sha256 for image in auto.known.values()), *auto.model_hashes}
    auto.learned_captions = [caption.text for image in auto.known.values() for caption in image.captions]
    trained = (each.name for each in auto.sources.values() if each.name.isdecimal())
    auto.decoding = {
        "current model": next(map(int, trained), "none"),
        "sources": ", ".join(
            ["neighbours"] * bool(auto.gallery) + [each.name for each in auto.sources.values()]
        ),
        "encoders": ", ".join(auto.encoders.names),
        **({"starter": "labels"} if Source.LABELS in auto.sources and not auto.gallery else {}),
    }
    return auto


def load_auto(snapshot: Snapshot, job: JobContext) -> AutoCaptioner:
    return fitted_auto(snapshot.dataset, read_snapshot(snapshot, [*LEARNING_SPLITS, Split.VAL]), job)


register(CaptionerSpec("auto", "Auto", load_auto))
