"""How well the audit finds wrong labels and suggests missing ones.

python -m benchmarks.labels DATASET [--every N]

DATASET is one in the data folder whose images have one class each. It is not changed.
"""

# ruff: noqa: E402
import argparse
import os
import random

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "moco_site.settings"
django.setup()

from benchmarks.running import run_as_job
from captioning.audit.label_checks import label_findings
from captioning.embeddings.services import image_vectors
from captioning.ml.encoders.names import SIMILARITY_ENCODER
from datasets.core.selectors import get_dataset_by_slug
from datasets.snapshots.services import current_images

SWAPPED, REMOVED = 0.05, 0.2


def measure(job, options):
    images = [each for each in current_images(get_dataset_by_slug(options["dataset"])) if each.labels]
    images = images[:: options["every"]]
    features = image_vectors([image.sha256 for image in images], SIMILARITY_ENCODER, job=job)
    truth, chance = {image.id: image.labels[0].name for image in images}, random.Random(0)
    ids = chance.sample(list(truth), len(truth))
    swapped, removed = ids[: round(SWAPPED * len(ids))], ids[-round(REMOVED * len(ids)) :]
    names = {pk: [name] for pk, name in truth.items() if pk not in removed}
    names |= {pk: [chance.choice(sorted(set(truth.values()) - {truth[pk]}))] for pk in swapped}
    found = list(label_findings(list(truth), features, names, list(truth)))
    listed = {each.image_ids[0] for each in found if each.kind == "wrong_label"}
    proposed = [
        each.details["class"] == truth[each.image_ids[0]] for each in found if each.kind == "missing_label"
    ]
    print(f"{len(images)} images in {len(set(truth.values()))} classes")
    print(f"{len(swapped)} swapped: {len(listed & set(swapped))} are listed, among {len(listed)} findings")
    print(f"{len(removed)} without a class: {len(proposed)} proposals, {sum(proposed)} of them right")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("dataset")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use only one image in N")
    run_as_job(measure, vars(parser.parse_args()))
