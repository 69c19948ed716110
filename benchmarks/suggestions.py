"""How good suggestions are as captions accumulate, and how fast they are made.

python -m benchmarks.suggestions DATASET   CIDEr and keystrokes saved after 50, 200 and all training images
python -m benchmarks.suggestions --speed   `retrieval` and `auto` for 7,449 images with cached vectors

DATASET is one in the data folder, with no trained model and with captions in its test split.
"""

import argparse
import os
import random
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import mean

import django

from tests.live import Server

SEEDS = 3
SYNTHETIC = """
import hashlib, random
import numpy as np
from benchmarks.workload import caption
from captioning.ml.encoders.names import DINOV2, SENTENCE_ENCODER
dataset = Dataset.objects.create(slug="work", name="Work")
chance, numbers = random.Random(0), np.random.default_rng(0)
images = Image.objects.bulk_create(
    Image(dataset=dataset, name=str(n), sha256=f"{n:064}", width=1, height=1, split="train", free_slots=0)
    for n in range(7449)
)
texts = Caption.objects.bulk_create(Caption(image=image, text=caption(chance)) for image in images * 5)
keys = {hashlib.sha256(each.text.encode()).hexdigest(): (SENTENCE_ENCODER, 384) for each in texts}
keys |= {image.sha256: (DINOV2, 768) for image in images}
Vector.objects.bulk_create(
    Vector(encoder=encoder, sha256=key, data=numbers.normal(size=size).astype(np.float16).tobytes())
    for key, (encoder, size) in keys.items()
)
"""


def speed() -> None:
    with tempfile.TemporaryDirectory() as folder, closing(Server(Path(folder))) as server:
        server.python(SYNTHETIC)
        for model in ("retrieval", "auto"):
            started = time.perf_counter()
            result = server.moco("precaption", "work", "--model", model, "--split", "train")
            print(f"{model}: {result['images']:,} images in {time.perf_counter() - started:.1f} s")


def learning_curve(slug: str, split: str) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "moco_site.settings"
    django.setup()
    from captioning.captioners.auto import AutoCaptioner
    from captioning.embeddings.services import image_vectors
    from captioning.metrics import score_captions
    from captioning.ml.analysis.coreset import select_coreset
    from captioning.ml.encoders.names import DINOV2
    from captioning.suggestions.jobs.effort import replay
    from datasets.core.selectors import get_dataset_by_slug
    from datasets.models.dataset import LEARNING_SPLITS
    from datasets.snapshots.services import current_images
    from worker.context import JobContext
    from worker.registry import job_kind
    from worker.runner import run_job
    from worker.services import start_job

    dataset = get_dataset_by_slug(slug)
    assert not dataset.trained_models.exists(), "A trained model would have seen every training image."
    captioned = [image for image in current_images(dataset) if image.captions]
    training = [image for image in captioned if image.split in LEARNING_SPLITS]
    held_out = [image for image in captioned if image.split == split]
    references = [[caption.text for caption in image.captions] for image in held_out]

    @job_kind("learning-curve")
    def measure(job: JobContext) -> None:
        def figures(known: list) -> tuple[float, float, float]:
            auto = AutoCaptioner(dataset, known, job)
            firsts = [ranked[0].text for ranked in auto.caption(held_out, job)]
            saved = replay(auto, known, held_out, job)["keystrokes_saved"]
            return score_captions(firsts, references).scores["CIDEr"], saved, len(set(firsts)) / len(firsts)

        varied = select_coreset(
            image_vectors([image.sha256 for image in training], DINOV2, job=job), len(training), 200
        )
        for count in (50, 200):
            runs = [figures(random.Random(seed).sample(training, count)) for seed in range(SEEDS)]
            report(f"{count}, random (mean of {SEEDS})", *map(mean, zip(*runs, strict=True)))
            report(f"{count}, most varied", *figures([training[row] for row in varied[:count]]))
        report(f"all {len(training):,}", *figures(training))

    job = start_job(kind="learning-curve", title="Benchmark", foreground=True)
    run_job(job.pk)
    job.refresh_from_db()
    job.delete()
    assert not job.error, job.log


def report(name: str, cider: float, saved: float, distinct: float) -> None:
    print(f"{name:28} CIDEr {cider:.3f}   keystrokes saved {saved:.1%}   distinct {distinct:.0%}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("dataset", nargs="?")
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    if options.speed:
        speed()
    elif options.dataset:
        learning_curve(options.dataset, options.split)
    else:
        parser.error("Name a dataset, or give --speed.")
