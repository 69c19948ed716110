"""The CPU time and peak memory of importing small files that are costly to read.

python -m benchmarks.costly_inputs
"""

import io
import os
import resource
import tarfile
import tempfile
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction
from pathlib import Path

from benchmarks.commands import moco


def write_inputs(folder: Path) -> None:
    """Write a folder for each input. An ordinary photo in it makes a refusal a listed problem."""
    import av
    import numpy as np
    import pyarrow
    import pyarrow.parquet
    from PIL import Image

    def noise(seed: int) -> bytes:
        pixels = np.random.default_rng(seed).integers(256, size=(256, 256, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG")
        return file.getvalue()

    for name in ("plain", "parquet", "clip"):
        (folder / name).mkdir()
        (folder / name / "a.jpg").write_bytes(noise(0))

    with tarfile.open(folder / "shard.tar", "w") as shard:
        for number in range(400):
            for suffix, data in (("jpg", noise(number)), ("txt", b"Coloured noise fills the picture.")):
                member = tarfile.TarInfo(f"{number}.{suffix}")
                member.size = len(data)
                shard.addfile(member, io.BytesIO(data))
    with zipfile.ZipFile(folder / "shard.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(folder / "shard.tar", "shard.tar")

    captions = pyarrow.DictionaryArray.from_arrays([0] * 1000, ["word " * 200_000])
    table = pyarrow.table({"file_name": ["a.jpg"] * 1000, "caption": captions})
    pyarrow.parquet.write_table(table, folder / "parquet/t.parquet", compression="zstd", store_schema=False)

    with av.open(folder / "clip/wide.mp4", "w") as container:
        stream = container.add_stream("libx264", rate=5, width=1920, height=1080)
        stream.codec_context.sample_aspect_ratio = Fraction(200)
        container.mux(stream.encode(av.VideoFrame.from_image(Image.new("RGB", (1920, 1080)))))
        container.mux(stream.encode())


def guidelines_seconds() -> float:
    """Return the CPU time of comparing 900 repetitive lines with a changed copy."""
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "moco_site.settings"
    django.setup()
    from datasets.guidelines.selectors import Guidelines
    from datasets.models import GuidelineReading

    guidelines = Guidelines("Be brief.\nBe kind.\n" * 450, [], GuidelineReading(text="Be brief.\n" * 900))
    began = time.process_time()
    assert guidelines.changes
    return time.process_time() - began


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with ProcessPoolExecutor(1) as apart:  # A child process starts with its parent's peak memory.
            apart.submit(write_inputs, folder).result()
        moco(folder, "import", "first", folder / "plain")  # creates the database
        for number, source in enumerate(["plain", "shard.tar", "shard.zip", "parquet", "clip"]):
            before = cpu_seconds()
            result, _, megabytes = moco(folder, "import", f"set-{number}", folder / source)
            outcome = [
                problem["message"] for problem in result["problems"]
            ] or f"{result['images_added']} images"
            print(f"{source}: {cpu_seconds() - before:.1f} CPU-s, {megabytes:.0f} MB, {outcome}")
        os.environ["MOCO_DATA_DIR"] = str(folder / "data")
        print(f"guidelines: {guidelines_seconds():.3f} CPU-s")
