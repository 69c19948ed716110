"""How good `auto`'s suggestions are, and how well their confidence predicts that.

python -m benchmarks.suggestions DATASET                   CIDEr, confidence and keystrokes saved
python -m benchmarks.suggestions DATASET --curve           the same after 50 and 200 captioned images
python -m benchmarks.suggestions DATASET --foreign OTHER   how many of OTHER's images get a borrowed sentence

DATASET is one in the data folder, with captions in its test split. For --curve it must have no model.
"""

# ruff: noqa: E402
import argparse
import os
import random
from itertools import pairwise
from statistics import mean

import django
import numpy as np

os.environ["DJANGO_SETTINGS_MODULE"] = "moco_site.settings"
django.setup()

from benchmarks.running import run_as_job
from captioning.captioners.auto import fitted_auto
from captioning.embeddings.services import image_vectors, text_vectors
from captioning.metrics import bootstrap_intervals, score_captions
from captioning.ml.analysis.coreset import select_coreset
from captioning.ml.encoders.names import SIMILARITY_ENCODER
from captioning.ml.encoders.vectors import l2_normalize
from captioning.ml.retrieval.ranker import AGREEING_COSINE, MIN_PREFILL_CONFIDENCE, agreement
from captioning.suggestions.jobs.effort import replay
from datasets.core.selectors import get_dataset_by_slug
from datasets.models.dataset import LEARNING_SPLITS
from datasets.snapshots.services import current_images

SEEDS = 3
CONFIDENCE_BANDS = (0, MIN_PREFILL_CONFIDENCE, 0.5, 0.8, 1.01)


def texts_of(image):
    return [caption.text for caption in image.captions]


def first_scores(ranked, images):
    return score_captions([own[0].text if own else "" for own in ranked], list(map(texts_of, images)))


def quality(auto, images, job):
    ranked = auto.caption(images, job)
    scores = first_scores(ranked, images)
    low, high = bootstrap_intervals(scores)["CIDEr"]
    print(f"{len(images)} images, {auto.decoding}")
    print(f"CIDEr {scores.scores['CIDEr']:.3f} ({low:.2f} to {high:.2f})")
    firsts = [own[0] for own in ranked if own]
    print(f"Borrowed {mean(each.model == 'retrieval' for each in firsts):.0%} of first suggestions")
    print(f"Prefilled {mean(any(each.prefill for each in own) for own in ranked):.0%} of images")
    confidences, agrees = [], []
    for own, image in zip(ranked, images, strict=True):
        if own:
            vectors = l2_normalize(text_vectors([each.text for each in own], job=job))
            agrees += list(agreement(vectors, text_vectors(texts_of(image), job=job)) >= AGREEING_COSINE)
            confidences += [each.confidence for each in own]
    confidences, agrees = np.array(confidences), np.array(agrees)
    for low, high in pairwise(CONFIDENCE_BANDS):
        if (band := (low <= confidences) & (confidences < high)).any():
            said, found = confidences[band].mean(), agrees[band].mean()
            print(f"Confidence from {low}: {band.sum()} suggestions, mean {said:.0%}, {found:.0%} agree")
    print(replay(auto, images, job))


def curve(dataset, training, images, job):
    assert not dataset.trained_models.exists(), "A trained model would have seen every training image."

    def figures(known):
        auto = fitted_auto(dataset, known, job)
        cider = first_scores(auto.caption(images, job), images).scores["CIDEr"]
        return cider, replay(auto, images, job)["keystrokes_saved"]

    features = image_vectors([image.sha256 for image in training], SIMILARITY_ENCODER, job=job)
    varied = [training[row] for row in select_coreset(features, len(training), 200)]
    for count in (50, 200):
        drawn = np.mean(
            [figures(random.Random(seed).sample(training, count)) for seed in range(SEEDS)], axis=0
        )
        for name, (cider, saved) in (("random", drawn), ("most varied", figures(varied[:count]))):
            print(f"{count}, {name}: CIDEr {cider:.3f}, keystrokes saved {saved:.1%}", flush=True)


def foreign(auto, slug, job):
    images = [image._replace(captions=[], labels=[]) for image in current_images(get_dataset_by_slug(slug))]
    boxes = [next((each for each in own if each.prefill), None) for own in auto.caption(images, job)]
    borrowed = [each for each in boxes if each and each.model == "retrieval"]
    print(
        f"{sum(map(bool, boxes))} of {len(images)} are prefilled, {len(borrowed)} with a borrowed sentence."
    )


def measure(job, options):
    dataset = get_dataset_by_slug(options["dataset"])
    captioned = [image for image in current_images(dataset) if image.captions]
    images = sorted(
        (image for image in captioned if image.split == options["split"]), key=lambda each: each.sha256
    )
    if options["curve"]:
        curve(
            dataset,
            [each for each in captioned if each.split in LEARNING_SPLITS],
            images[: options["first"]],
            job,
        )
    elif options["foreign"]:
        foreign(fitted_auto(dataset, captioned, job), options["foreign"], job)
    else:
        quality(fitted_auto(dataset, captioned, job), images[: options["first"]], job)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("dataset")
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--first", type=int, metavar="N", help="only N images, in the order of their hashes")
    parser.add_argument("--curve", action="store_true")
    parser.add_argument("--foreign", metavar="OTHER")
    run_as_job(measure, vars(parser.parse_args()))
