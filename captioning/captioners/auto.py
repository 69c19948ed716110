"""The `auto` captioner. Sources propose sentences, rules strike some out, a checker judges the rest against
the picture, and a ranker chooses among those that pass.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from captioning.captioners.base import Captioner
from captioning.captioners.copies import unborrowed_ending, with_sources
from captioning.captioners.generations import cached_samples
from captioning.captioners.known_images import KnownImages
from captioning.captioners.outcomes import confidence_shifts
from captioning.captioners.paragraphs import paragraph_suggestions, sentence_pool
from captioning.captioners.promotion import evaluate_new_models
from captioning.captioners.registry import CaptionerSpec, register
from captioning.captioners.rules import TeamRules
from captioning.captioners.sources import Sources
from captioning.captioners.vocabulary import likely_words
from captioning.captioners.word_kinds import can_replace
from captioning.embeddings.content import ContentEncoders
from captioning.embeddings.services import text_vectors
from captioning.ml.data import Examples
from captioning.models import Learning
from captioning.retrieval.candidates import SEEING, Pool, PoolBuilder, Rule, Source, Written, main_samples
from captioning.retrieval.confidence import sigmoid, truth_log_odds
from captioning.retrieval.doubts import find_doubts
from captioning.retrieval.ranker import Ranker
from datasets.core.suggestions import MAX_SUGGESTIONS, SuggestionDraft
from datasets.models import Dataset, Snapshot, Split
from datasets.models.dataset import LEARNING_SPLITS
from datasets.models.suggestions import BORROWED, PASSING_CONFIDENCE
from datasets.snapshots.services import FrozenImage, current_images, read_snapshot
from worker.context import JobContext

CALIBRATION_IMAGES = 60
UNCHECKED_BATCH_SIZE = 200
SLOW_SAVE_EVERY = 40
WORDS_SHARE = 0.02  # of the samples' weight. Lone words only complete what no sentence does.

_Key = TypeVar("_Key")


class Prediction(NamedTuple):
    suggestions: list[SuggestionDraft]
    # What completion draws on. Together their weights add up to 1.
    neighbours: list[tuple[int, float]]  # similar images' ids
    samples: list[tuple[str, float]]  # a vision-language model's captions, and lone words


class AutoCaptioner(Captioner):
    """Suggests captions. `fitted_auto` makes one ready, and the worker does the same a step at a time.

    First `known.learn` gives it captions to borrow. Then `calibrate` fits its ranker on `held_out` images.
    """

    name = "auto"

    def __init__(self, dataset: Dataset, job: JobContext) -> None:
        evaluate_new_models(dataset, job)
        self.dataset = dataset
        self.encoders = ContentEncoders.available(job)
        self.sources = Sources(dataset, job)
        self.known = KnownImages(dataset, self.encoders)
        self.ranker = Ranker()
        self.rules = TeamRules(dataset)
        self.shifts = confidence_shifts(dataset)  # what the team's record adds to each source's log-odds

        # The rest tells the jobs that run a captioner what this one has used, and how to pace it.
        self.encoders_used = self.encoders.names
        writers = self.sources.writers.values()
        checker = self.sources.checker
        self.model_hashes = {sha256 for writer in writers for sha256 in writer.learned_hashes}
        self.seed = next((writer.seed for writer in writers if writer.seed is not None), None)
        self.runs_alone = self.sources.uses_endpoint
        self.batch_size = checker.batch_size if checker else UNCHECKED_BATCH_SIZE
        has_slow_writer = any(source in SEEING for source in self.sources.writers)
        if checker or has_slow_writer:
            self.save_every = max(SLOW_SAVE_EVERY, checker.batch_size if checker else 0)

    @property
    def warnings(self) -> list[str]:
        causes = [*self.sources.missing, self.encoders.missing]
        return [f"`auto` did without a model. {cause}" for cause in causes if cause]

    def caption(self, images: Sequence[FrozenImage], job: JobContext) -> list[list[SuggestionDraft]]:
        return [prediction.suggestions for prediction in self.predict(images, job)]

    def predict(
        self, images: Sequence[FrozenImage], job: JobContext, *, avoid_own: bool = False
    ) -> list[Prediction]:
        """With `avoid_own`, an image's suggestions favour what its captions have not said."""
        predictions = []
        for image, (pool, written) in zip(images, self.pools(images, job), strict=True):
            said = [caption.text for caption in image.captions] if avoid_own else []
            suggestions = self._suggestions(image, pool, text_vectors(said, job=job))
            neighbours, samples = self._completion_sources(image, pool, written)
            predictions.append(Prediction(suggestions, neighbours, samples))
            job.progress(len(predictions), len(images), "Ranking captions")
        return predictions

    def pools(self, images: Sequence[FrozenImage], job: JobContext) -> Iterator[tuple[Pool, Written]]:
        """Yield each image's checked shortlist, and all that each model wrote for it."""
        # A batch is checked straight after it is written, while the model still has its images in mind.
        for start in range(0, len(images), self.batch_size):
            batch = images[start : start + self.batch_size]
            with job.as_part(start, len(batch), len(images)):
                written = self._write(batch, job)
                pools = self._gather(batch, written, job)
                if not self.dataset.has_paragraphs:  # A part of one need not fit the whole image.
                    self._measure_pretrained_fit(batch, pools, job)
                self._check(batch, pools, job)
            yield from zip(pools, written, strict=True)

    def held_out(self, validation: Iterable[FrozenImage]) -> list[FrozenImage]:
        """Choose captioned images that no writer was trained on. It takes `validation` only if it must."""
        if not self.known.gallery or self.dataset.has_paragraphs:  # A paragraph keeps its sentences' order.
            return []
        chosen = self._unseen(self.known.by_id.values())
        if len(chosen) < CALIBRATION_IMAGES and self.model_hashes:
            chosen += self._unseen(validation)
        return chosen[:CALIBRATION_IMAGES]

    def calibrate(self, images: Sequence[FrozenImage], job: JobContext) -> None:
        """Fit the ranker on images from `held_out`."""
        if self.known.gallery and images:
            pools = [pool for pool, _ in self.pools(images, job)]
            captions = [[caption.text for caption in image.captions] for image in images]
            self.ranker = Ranker.fit(pools, captions, self.known.gallery.references)

    def is_written(self, images: Sequence[FrozenImage]) -> list[bool]:
        """Say for each image whether the slow sources have already written its candidates."""
        caches = [
            cached_samples(model, images)
            for source, model in self.sources.writers.items()
            if source in SEEING
        ]
        return [all(image.id in cached for cached in caches) for image in images]

    # Gathering and judging

    def _write(self, images: Sequence[FrozenImage], job: JobContext) -> list[Written]:
        written: dict[int, dict[Source, list[str]]] = {image.id: {} for image in images}
        labelled = [image for image in images if self._labels_of(image)]
        for source in list(self.sources.writers):
            samples = self.sources.write(source, labelled if source == Source.LABELS else images, job)
            for pk, own in samples.items():
                written[pk][source] = [sample.text for sample in own]
        return [written[image.id] for image in images]

    def _gather(self, images: Sequence[FrozenImage], written: list[Written], job: JobContext) -> list[Pool]:
        if self.dataset.has_paragraphs:
            rules = [partial(self.rules.reword, labels=self._labels_of(image)) for image in images]
            return list(map(sentence_pool, written, rules))
        builder = PoolBuilder(self.known.gallery, partial(text_vectors, job=job), self.known.is_clean)
        return builder.pools(self._examples(images, job), written, list(map(self._rule_for, images)))

    def _labels_of(self, image: FrozenImage) -> set[str]:
        """With captions to learn from, held-out images' labels stay unread, so that scores are honest."""
        has_learned = bool(self.known.gallery)
        is_readable = image.split in LEARNING_SPLITS or not has_learned
        return {label.name for label in image.labels} if is_readable else set()

    def _rule_for(self, image: FrozenImage) -> Rule:
        return partial(self.rules.apply, labels=self._labels_of(image))

    def _examples(self, images: Sequence[FrozenImage], job: JobContext) -> Examples:
        hashes = [image.sha256 for image in images]
        features = self.encoders.features(hashes, job) if self.known.gallery else np.zeros((len(images), 0))
        return Examples(hashes, features, [[] for _ in images])

    def _measure_pretrained_fit(
        self, images: Sequence[FrozenImage], pools: list[Pool], job: JobContext
    ) -> None:
        texts = list(dict.fromkeys(text for pool in pools for text in pool.texts))
        if not (self.encoders.image_text and texts):
            return
        image_vectors = self.encoders.joint_images([image.sha256 for image in images], job)
        vector_of = dict(zip(texts, self.encoders.joint_texts(texts, job), strict=True))
        for pool, image_vector in zip(pools, image_vectors, strict=True):
            pool.pretrained_fit = np.array([vector_of[text] @ image_vector for text in pool.texts])

    def _check(self, images: Sequence[FrozenImage], pools: list[Pool], job: JobContext) -> None:
        if checks := self.sources.check(images, [pool.texts for pool in pools], job):
            for image, pool, own in zip(images, pools, checks, strict=True):
                trust_labels = partial(self.rules.classes.trusting, labels=self._labels_of(image))
                pool.checks = list(map(trust_labels, pool.texts, own))

    def _unseen(self, images: Iterable[FrozenImage]) -> list[FrozenImage]:
        by_hash = {image.sha256: image for image in images if image.captions}
        return [by_hash[sha256] for sha256 in sorted(by_hash.keys() - self.model_hashes)]

    # Choosing

    def _suggestions(self, image: FrozenImage, pool: Pool, said: np.ndarray) -> list[SuggestionDraft]:
        """Return the best of a pool. `said` holds the vectors of sentences that they should not repeat."""
        if not pool.offers:
            return []
        names = [self._name_of(offer.source) for offer in pool.offers]
        log_odds = truth_log_odds(pool, self.ranker.is_unfamiliar(pool))
        if self.dataset.has_paragraphs:
            return paragraph_suggestions(pool, sigmoid(log_odds), names[0], self.dataset.max_words)
        shifts = np.array([self.shifts.get(name, 0.0) for name in names])
        confidences = sigmoid(log_odds + shifts)
        has_passed = confidences >= PASSING_CONFIDENCE
        neighbours = [near for near, _ in self.known.nearest(pool.neighbours)]
        nearby = [[caption.text for caption in near.captions] for near in neighbours]

        suggestions: list[SuggestionDraft] = []
        for place in self.ranker.choose(pool, confidences, has_passed, MAX_SUGGESTIONS, list(said)):
            offer = pool.offers[place]
            is_borrowed = offer.source == Source.NEIGHBOURS
            doubts = find_doubts(
                pool,
                place,
                confidences[place],
                nearby,
                self._rule_for(image),
                can_replace,
                is_first=not suggestions,
            )
            suggestion = SuggestionDraft(
                text=offer.text,
                model=names[place],
                confidence=float(confidences[place]),
                automatic=True,
                prefill=bool(has_passed[place]),
                source_caption=self.known.source_of(offer.original, pool.neighbours) if is_borrowed else None,
                log_odds=float(log_odds[place]),
                doubts=[with_sources(doubt, offer.text, neighbours) for doubt in doubts],
                ending=unborrowed_ending(pool, place, confidences),
            )
            suggestions.append(suggestion)
        return suggestions

    def _name_of(self, source: Source) -> str:
        return BORROWED if source == Source.NEIGHBOURS else self.sources.writers[source].name

    def _completion_sources(
        self, image: FrozenImage, pool: Pool, written: Written
    ) -> tuple[list[tuple[int, float]], list[tuple[str, float]]]:
        """Return the weighted neighbours and samples that the grey text draws on."""
        neighbours = self._neighbours_that_fit(image, pool)
        samples = self._weighted_samples(image, pool, written)
        sample_share = 0.0
        if samples:
            sample_share = self.ranker.generated_share if neighbours else 1.0
        return _scaled(neighbours, 1 - sample_share), _scaled(samples, sample_share)

    def _neighbours_that_fit(self, image: FrozenImage, pool: Pool) -> dict[int, float]:
        """Weigh the ids of the nearest images whose captions name no class that this one lacks."""
        labels = self._labels_of(image)
        weights = {}
        for near, weight in self.known.nearest(pool.neighbours):
            texts = [caption.text for caption in near.captions]
            if not (labels and any(self.rules.classes.names_another(text, labels) for text in texts)):
                weights[near.id] = weight
        return weights

    def _weighted_samples(self, image: FrozenImage, pool: Pool, written: Written) -> dict[str, float]:
        reword = partial(self.rules.reword, labels=self._labels_of(image))
        counts = Counter(filter(None, map(reword, main_samples(written))))
        weights = {text: count / counts.total() for text, count in counts.items()}
        if weights and pool.checks and self.dataset.is_english:
            for word, weight in likely_words(pool.checks, reword).items():
                weights.setdefault(word, WORDS_SHARE * weight)
        return weights


def _scaled(weights: dict[_Key, float], share: float) -> list[tuple[_Key, float]]:
    """Return the weights in a form to store, adding up to `share`."""
    total = sum(weights.values())
    return [(key, round(share * weight / total, 6)) for key, weight in weights.items()]


def fitted_auto(dataset: Dataset, images: Iterable[FrozenImage], job: JobContext) -> AutoCaptioner:
    """Return an `auto` that has learned from `images`, and from the dataset that this one starts from."""
    images = list(images)
    other = Learning.of(dataset).start_from
    auto = AutoCaptioner(dataset, job)
    auto.known.learn([*images, *(current_images(other) if other else ())], job)
    auto.calibrate(auto.held_out(image for image in images if image.split == Split.VAL), job)

    learned = auto.known.by_id.values()
    auto.learned_hashes = {image.sha256 for image in learned} | auto.model_hashes
    auto.learned_captions = [caption.text for image in learned for caption in image.captions]
    auto.decoding = _description(auto)
    return auto


def _description(auto: AutoCaptioner) -> dict[str, object]:
    names = [model.name for model in auto.sources.writers.values()]
    description: dict[str, object] = {
        "current model": next((int(name) for name in names if name.isdecimal()), "none"),
        "sources": ", ".join(["neighbours", *names] if auto.known.gallery else names),
        "checker": auto.sources.checker.model_name if auto.sources.checker else "none",
        "encoders": ", ".join(auto.encoders.names),
    }
    if Source.LABELS in auto.sources.writers and not auto.known.gallery:
        description["starter"] = "labels"
    return description


def load_auto(snapshot: Snapshot, job: JobContext) -> AutoCaptioner:
    return fitted_auto(snapshot.dataset, read_snapshot(snapshot, [*LEARNING_SPLITS, Split.VAL]), job)


register(CaptionerSpec("auto", "Auto", load_auto))
