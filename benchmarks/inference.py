"""How fast the image encoders run on a CPU, beside plain float32 transformers with the same tile and batch.

python -m benchmarks.inference FOLDER [--batch 8] [--rounds 3]

FOLDER holds photos. The two sides take turns, and each figure is the median of the rounds. Both sides resize
the decoded photos.
"""

import argparse
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np
import torch
from transformers import AutoImageProcessor, AutoModel

from captioning.ml.data import LOAD_SIDE
from captioning.ml.encoders.loading import image_encoder
from captioning.ml.encoders.names import DINOV2, SIGLIP2
from captioning.ml.encoders.pretrained import from_pretrained, pretrained_model
from captioning.ml.encoders.vectors import l2_normalize
from moco_common.images import load_image

CPU = torch.device("cpu")
TARGET = 1.8


def encoders(name):
    """Return the plain way to encode photos, and ours, whose vectors start with the same numbers."""
    model, processor = pretrained_model(AutoModel, name), from_pretrained(AutoImageProcessor, name)
    tower = getattr(model, "vision_model", model)
    square = {"size": {"height": 224, "width": 224}, "do_center_crop": False, "resample": 3}

    def plain(photos):
        return tower(**processor(images=photos, return_tensors="pt", **square)).pooler_output.numpy()

    return plain, image_encoder(name, CPU).encode_images


@torch.no_grad()
def compare(name, sides, batches):
    """Print both sides' seconds for an image, and return their ratio."""
    for side in sides:
        side(batches[0][:1])  # Ours calibrates on its first call.
    seconds, results = ([], []), ([], [])
    for batch in batches:
        for side, times, outputs in zip(sides, seconds, results, strict=True):
            start = time.perf_counter()
            outputs.append(side(batch))
            times.append((time.perf_counter() - start) / len(batch))
    plain, ours = map(median, seconds)
    print(f"{name}: plain {plain:.3f} s, ours {ours:.3f} s, {plain / ours:.2f} times as fast", flush=True)
    theirs, own = map(np.concatenate, results)
    cosines = (l2_normalize(theirs) * l2_normalize(own[:, : theirs.shape[1]])).sum(axis=1)
    print(f"  The vectors' cosine is {cosines.mean():.4f} on average, and {cosines.min():.4f} at least.")
    return plain / ours


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    files = sorted(each for each in options.folder.rglob("*") if each.suffix.lower() in (".jpg", ".png"))
    if len(files) < options.batch * options.rounds:
        sys.exit(f"{options.folder} has only {len(files)} photos.")
    photos = (load_image(file.read_bytes(), max_side=LOAD_SIDE) for file in files)
    batches = [[next(photos) for _ in range(options.batch)] for _ in range(options.rounds)]
    print(f"Threads: {torch.get_num_threads()}")
    ratios = [compare(name, encoders(name), batches) for name in (DINOV2, SIGLIP2)]
    if min(ratios) < TARGET:
        sys.exit(f"Below the target of {TARGET}.")
