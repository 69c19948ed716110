"""The time and peak memory of importing a short 4K clip, and one that is ten times as long.

python -m benchmarks.video [--seconds 120]
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction
from pathlib import Path

from benchmarks.commands import moco

RATE, SIZE, SCENES = 5, (3840, 2160), 3


def write_clip(path: Path, seconds: int) -> None:
    """Write a clip that changes scene every second. Each scene is encoded once, as a key frame."""
    import av

    from tests.datasets.clips import scene

    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", rate=RATE, options={"g": "1"})
        stream.width, stream.height = SIZE
        frames = (av.VideoFrame.from_image(scene(number, blur=2).resize(SIZE)) for number in range(SCENES))
        encoded = [bytes(packet) for frame in frames for packet in stream.encode(frame)]
        for place in range(seconds * RATE):
            packet = av.Packet(encoded[place // RATE % SCENES])
            packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, RATE), True
            packet.pts = packet.dts = place
            container.mux(packet)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=120)
    longest = parser.parse_args().seconds
    for length in (longest // 10, longest):
        with tempfile.TemporaryDirectory() as folder:
            with ProcessPoolExecutor(1) as apart:  # A child process starts with its parent's peak memory.
                apart.submit(write_clip, clip := Path(folder, "clip.mp4"), length).result()
            result, seconds, megabytes = moco(Path(folder), "import", "clips", clip)
        print(f"{length} s of 4K: {result['images_added']} frames in {seconds:.1f} s, {megabytes:.0f} MB")
