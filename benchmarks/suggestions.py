"""How good `auto`'s first suggestions are.

python -m benchmarks.suggestions DATASET                   CIDEr, length, confidence and keystrokes saved
python -m benchmarks.suggestions DATASET --captioned 30    the same, when only 30 images have captions
python -m benchmarks.suggestions DATASET --write FILE      also saves them, for `benchmarks.truth`
python -m benchmarks.suggestions DATASET --foreign OTHER   how many of OTHER's images get a borrowed sentence

DATASET is one in the data folder, with captions in its test split.
"""

# ruff: noqa: E402
import argparse
import json
import os
from pathlib import Path
from statistics import mean

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "moco_site.settings"
django.setup()

from benchmarks.running import run_as_job
from captioning.captioners.auto import BORROWED, fitted_auto
from captioning.effort.jobs import replay
from captioning.metrics import bootstrap_intervals, score_captions
from datasets.core.selectors import get_dataset_by_slug
from datasets.models.dataset import LEARNING_SPLITS
from datasets.models.suggestions import HIGH_CONFIDENCE, verdict
from datasets.snapshots.services import current_images


def texts_of(image):
    return [caption.text for caption in image.captions]


def mean_words(texts):
    return mean(sum(any(map(str.isalnum, word)) for word in text.split()) for text in texts)


def quality(auto, images, job, file):
    ranked = auto.caption(images, job)
    scores = score_captions([own[0].text if own else "" for own in ranked], list(map(texts_of, images)))
    low, high = bootstrap_intervals(scores)["CIDEr"]
    firsts = {image.name: own[0] for image, own in zip(images, ranked, strict=True) if own}
    drafts = firsts.values()
    references = [text for image in images for text in texts_of(image)]
    print(f"{len(images)} images, of which {len(firsts)} have suggestions. {auto.decoding}")
    print(f"CIDEr {scores.scores['CIDEr']:.3f} ({low:.2f} to {high:.2f})")
    print(
        f"Words {mean_words(draft.text for draft in drafts):.1f}, and people's {mean_words(references):.1f}"
    )
    print(f"Borrowed {mean(draft.model == BORROWED for draft in drafts):.0%}")
    print(f"Prefilled {mean(draft.prefill for draft in drafts):.0%}")
    print(f"Highest confidence {mean(draft.confidence >= HIGH_CONFIDENCE for draft in drafts):.0%}")
    print(replay(auto, images, job))
    if file:
        lines = [
            json.dumps(
                {"image": name, "verdict": verdict(draft.confidence, draft.log_odds), **draft._asdict()}
            )
            for name, draft in firsts.items()
        ]
        Path(file).write_text("\n".join(lines) + "\n", encoding="utf-8")


def foreign(auto, slug, job):
    images = [image._replace(captions=[], labels=[]) for image in current_images(get_dataset_by_slug(slug))]
    boxes = [own[0] for own in auto.caption(images, job) if own and own[0].prefill]
    borrowed = [draft for draft in boxes if draft.model == BORROWED]
    print(f"{len(boxes)} of {len(images)} are prefilled, {len(borrowed)} with a borrowed sentence.")


def names_in(file):
    """Return the `image` of each line of a JSON Lines file."""
    lines = Path(file).read_text(encoding="utf-8").splitlines() if file else []
    return {json.loads(line)["image"] for line in lines}


def measure(job, options):
    dataset = get_dataset_by_slug(options.dataset)
    # The order of hashes is as good as random.
    captioned = sorted(
        (image for image in current_images(dataset) if image.captions), key=lambda image: image.sha256
    )
    learning = [image for image in captioned if image.split in LEARNING_SPLITS][: options.captioned]
    validation = [image for image in captioned if image.split == "val"]
    auto = fitted_auto(dataset, learning + validation, job)
    if options.foreign:
        foreign(auto, options.foreign, job)
        return
    left_out = names_in(options.without)
    images = [
        image
        for image in captioned
        if image.split == options.split and not any(path.endswith(image.name) for path in left_out)
    ]
    quality(auto, images[: options.first], job, options.write)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("dataset")
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--first", type=int, metavar="N", help="only N images, in the order of their hashes")
    parser.add_argument(
        "--captioned", type=int, metavar="N", help="borrow from N images; a model is not affected"
    )
    parser.add_argument("--without", metavar="FILE", help="leave out the images that these JSON lines name")
    parser.add_argument("--write", metavar="FILE")
    parser.add_argument("--foreign", metavar="OTHER")
    arguments = parser.parse_args()
    run_as_job(measure, arguments)
