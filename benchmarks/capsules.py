"""How well a Caps model's capsule network alone classifies the labelled images of a split.

python -m benchmarks.capsules MODEL [--split test]

It reads the model and its dataset from MOCO_DATA_DIR.
"""

import argparse
import os
from functools import partial

import django
import numpy as np

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "moco_site.settings")
django.setup()

# ruff: noqa: E402
from captioning.embeddings.services import load_picture
from captioning.ml.data import Examples
from captioning.models import TrainedModel
from captioning.training.storage import load_stored
from datasets.snapshots.services import read_snapshot


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=int)
    parser.add_argument("--split", default="test")
    options = parser.parse_args()
    row = TrainedModel.objects.get(pk=options.model)
    images = [image for image in read_snapshot(row.snapshot, [options.split]) if image.labels]
    hashes = [image.sha256 for image in images]
    examples = Examples(hashes, np.empty(0), [], [partial(load_picture, sha256) for sha256 in hashes])
    given = load_stored(row.file_name).network.classify(examples)
    right = sum(
        name in {label.name for label in each.labels} for name, each in zip(given, images, strict=True)
    )
    print(f"{right} of {len(images)} right ({right / len(images):.1%})")


if __name__ == "__main__":
    main()
