"""How good the audit and search by description are, on a dataset that has a captioned test split.

python -m benchmarks.curation DATASET [--recall 0.6]

It reads the dataset from MOCO_DATA_DIR and changes none of it. The time goes to encoding the planted copies,
and the first time also the dataset.
"""

import argparse
import io
import os
import random
import sys
from collections import Counter, defaultdict
from functools import partial

import django
import numpy as np
from PIL import Image, ImageOps

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "moco_site.settings")
django.setup()

# ruff: noqa: E402
from django.conf import settings

from benchmarks.running import run_as_job
from captioning.embeddings.content import ContentEncoders
from captioning.embeddings.services import image_vectors, text_vectors
from captioning.ml.analysis.duplicates import find_copies
from captioning.ml.analysis.pixels import View, signature
from captioning.ml.data import LOAD_SIDE
from captioning.ml.devices import pick_device
from captioning.ml.encoders.loading import image_encoder
from captioning.ml.encoders.names import DINOV2
from captioning.retrieval.descriptions import pretrained_share, standard_scores
from captioning.retrieval.kernel_ridge import KernelRidgeMap, caption_fits
from datasets.core.selectors import get_dataset_by_slug
from datasets.core.storage import RENDITION_SIDES, read_image, read_rendition
from datasets.models import Caption
from datasets.splits.services import join_groups
from moco_common.images import load_image, rendition

PLANTED = 200
SWAPPED_SHARE = 0.05
CHANGES = ("half size", "JPEG quality 40", "10% crop", "mirrored")


def changed(picture: Image.Image, change: str, chance: random.Random) -> bytes:
    width, height = picture.size
    if change == "half size":
        picture = picture.resize((width // 2, height // 2))
    elif change == "10% crop":
        left, top = chance.randint(0, width // 10), chance.randint(0, height // 10)
        picture = picture.crop((left, top, left + width * 9 // 10, top + height * 9 // 10))
    elif change == "mirrored":
        picture = ImageOps.mirror(picture)
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=40 if change == "JPEG quality 40" else 90)
    return jpeg.getvalue()


def planted_copies(hashes, job) -> tuple[dict[str, float], dict[str, int]]:
    """Also each file's group of copies, as the audit would have it."""
    chance, count = random.Random(0), len(hashes)
    sources = chance.sample(range(count), PLANTED)
    files = [
        changed(load_image(read_image(hashes[row])), CHANGES[number % 4], chance)
        for number, row in enumerate(sources)
    ]
    encoder = image_encoder(DINOV2, pick_device(settings.MOCO_DEVICE))
    encoded = [
        encoder.encode_images([load_image(file, max_side=LOAD_SIDE) for file in files[first : first + 10]])
        for first in range(0, PLANTED, 10)
    ]
    thumbnails = [read_rendition(sha256, "thumb") for sha256 in hashes]
    thumbnails += [rendition(file, max_side=RENDITION_SIDES["thumb"]) for file in files]
    views = [View.of(load_image(each)) for each in thumbnails]
    features = np.concatenate([image_vectors(hashes, DINOV2, job=job), *encoded])
    pairs = find_copies(features, np.array(list(map(signature, views))), views.__getitem__, job.progress)

    groups = join_groups(range(len(views)), pairs)
    group_of = {row: group[0] for group in groups for row in group}
    found = [group_of[count + number] == group_of[row] for number, row in enumerate(sources)]
    originals = Counter(group_of[row] for row in range(count))
    figures = {
        "planted copies found": float(np.mean(found)),
        **{f"  {change}": float(np.mean(found[at::4])) for at, change in enumerate(CHANGES)},
        "original images grouped with another": sum(size for size in originals.values() if size > 1) / count,
    }
    return figures, {sha256: group_of[row] for row, sha256 in enumerate(hashes)}


def swap_auroc(features, captions, groups, train_mask, encode) -> float:
    """The map learns from the damaged captions, as it would in an audit."""
    chance = random.Random(0)
    places = [(row, at) for row, own in enumerate(captions) for at in range(len(own))]
    chosen = chance.sample(places, round(SWAPPED_SHARE * len(places)))
    damaged = [list(own) for own in captions]
    for (row, at), (other_row, other_at) in zip(chosen, [*chosen[1:], chosen[0]], strict=True):
        damaged[row][at] = captions[other_row][other_at]
    fits = np.concatenate(
        [fit.with_image for fit in caption_fits(features, damaged, groups, train_mask, encode)]
    )
    is_swapped = np.array(list(map(set(chosen).__contains__, places)))
    return float((fits[is_swapped][:, None] < fits[~is_swapped]).mean())


def search_ranks(images, features, captions, is_test, encoders, job) -> np.ndarray:
    """The rank of each test caption's image among the test images, in the blend that search would use."""
    train, test = np.flatnonzero(~is_test), np.flatnonzero(is_test)
    taught, encode = [captions[row] for row in train], partial(text_vectors, job=job)
    queries, share, scores = [text for row in test for text in captions[row]], 0.0, 0.0
    if encoders.image_text:
        joint = encoders.joint_images([image.sha256 for image in images], job)
        encode_joint = partial(encoders.joint_texts, job=job)
        share = pretrained_share(features[train], joint[train], taught, encode, encode_joint)
        print(f"The pretrained space's share in search is {share}.")
        scores = share and share * standard_scores(encode_joint(queries) @ joint[test].T)
    if share < 1:
        fitted = KernelRidgeMap.fit(features[train], taught, encode)
        scores += (1 - share) * standard_scores(
            fitted.texts(encode(queries)) @ fitted.images(features[test]).T
        )
    own = np.repeat(np.arange(len(test)), [len(captions[row]) for row in test])
    return (scores > scores[np.arange(len(own)), own][:, None]).sum(axis=1) + 1


def measure(job, options) -> dict[str, float]:
    images = get_dataset_by_slug(options["dataset"]).images.filter(excluded=False).order_by("id")
    figures, group_of = planted_copies(list(dict.fromkeys(images.values_list("sha256", flat=True))), job)
    written = defaultdict(list)
    for caption in Caption.objects.filter(image__in=images, status__in=Caption.LIVE).order_by("id"):
        written[caption.image_id].append(caption.text)
    images = [image for image in images if image.pk in written]
    encoders = ContentEncoders.available(job)
    features = encoders.features([image.sha256 for image in images], job)
    captions, encode = [written[image.pk] for image in images], partial(text_vectors, job=job)
    is_test = np.array([image.split == "test" for image in images])
    groups = np.array([group_of[image.sha256] for image in images])
    figures["swapped captions, AUROC"] = swap_auroc(features, captions, groups, ~is_test, encode)
    ranks = search_ranks(images, features, captions, is_test, encoders, job)
    figures["test caption finds its image first"] = float((ranks == 1).mean())
    figures["test caption finds its image in the top 10"] = float((ranks <= 10).mean())
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--recall", type=float, default=0.6, help="the least that search must reach")
    options = parser.parse_args()
    figures = run_as_job(measure, {"dataset": options.dataset})
    for name, figure in figures.items():
        print(f"{name:<46}{figure:.3f}")
    targets = {
        "planted copies found": 0.95,
        "swapped captions, AUROC": 0.93,
        "test caption finds its image in the top 10": options.recall,
    }
    if missed := [name for name, least in targets.items() if figures[name] < least]:
        sys.exit(f"Below target: {'; '.join(missed)}.")


if __name__ == "__main__":
    main()
