"""A COCO-sized caption file in and out: time and peak memory of each command, at a quarter size and in full.

python -m benchmarks.large_coco [--images 123000]

The images are 500 tiny JPEGs under many names, so the figures are those of the captions, not of decoding.
"""

import argparse
import io
import json
import random
import sys
import tempfile
from pathlib import Path

from PIL import Image

from benchmarks.commands import moco

CAPTIONS_AN_IMAGE = 616_000 / 123_000
MEMORY_LIMIT_MB = 500
WORDS = (
    "a",
    "grey",
    "aircraft",
    "parked",
    "beside",
    "the",
    "runway",
    "under",
    "cloudy",
    "sky",
    "with",
    "two",
)


def write_dataset(folder: Path, images: int) -> int:
    """Streams its file, because a child process starts with its parent's peak memory."""
    chance, pictures = random.Random(0), []
    for number in range(500):
        Image.new("RGB", (8 + number, 8)).save(picture := io.BytesIO(), "JPEG")
        pictures.append(picture.getvalue())
    (folder / "images").mkdir()
    captions = round(images * CAPTIONS_AN_IMAGE)
    with (folder / "captions_train.json").open("w") as file:
        file.write(
            '{"licenses": [{"id": 1, "name": "CC BY 2.0", "url": "https://example.org/by"}], "images": ['
        )
        for number in range(images):
            name = f"COCO_train2014_{number:012}.jpg"
            (folder / "images" / name).write_bytes(pictures[number % len(pictures)])
            record = {
                "license": 1,
                "file_name": name,
                "coco_url": f"https://images.example.org/train2014/{name}",
                "date_captured": "2013-11-14 17:02:52",
                "flickr_url": f"https://farm7.example.org/6116/{number:010}_da26cf2c9e_z.jpg",
                "id": number,
            }
            file.write(", " * (number > 0) + json.dumps(record))
        file.write('], "annotations": [')
        for number in range(captions):
            text = " ".join(chance.choices(WORDS, k=chance.randint(8, 14))).capitalize() + "."
            record = {"image_id": number * 7919 % images, "id": number, "caption": text}
            file.write(", " * (number > 0) + json.dumps(record))
        file.write("]}")
    return captions


def measure(images: int) -> dict[str, tuple[float, float]]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (source := folder / "coco").mkdir()
        captions = write_dataset(source, images)
        imported, *importing = moco(folder, "import", "coco", source)
        again, *repeating = moco(folder, "import", "coco", source / "captions_train.json")
        exported, *exporting = moco(folder, "export", "coco", folder / "out")
    assert (imported["images_added"], imported["captions_added"]) == (images, captions), imported
    assert again["captions_added"] == 0, again
    assert exported["splits"] == {"train": {"images": images, "captions": captions}}, exported
    figures = {"import": tuple(importing), "import again": tuple(repeating), "export": tuple(exporting)}
    for step, (seconds, megabytes) in figures.items():
        print(f"{images:>8,} images {captions:>8,} captions  {step:<13}{seconds:7.1f} s {megabytes:5.0f} MB")
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=123_000)
    images = parser.parse_args().images
    quarter, full = measure(images // 4), measure(images)
    for step in full:
        print(f"{step}: 4 times the size takes {full[step][0] / quarter[step][0]:.1f} times as long")
    if (peak := max(megabytes for _, megabytes in full.values())) > MEMORY_LIMIT_MB:
        sys.exit(f"The peak of {peak:.0f} MB is over {MEMORY_LIMIT_MB} MB.")


if __name__ == "__main__":
    main()
