"""Small video files for tests."""

import io
from fractions import Fraction

import av
import numpy as np
from PIL import Image, ImageFilter


def scene(number, blur=0):
    blocks = np.random.default_rng(number).integers(0, 256, (6, 8, 3), dtype=np.uint8)
    return (
        Image.fromarray(blocks).resize((128, 96), Image.Resampling.NEAREST).filter(ImageFilter.BoxBlur(blur))
    )


def clip(pictures, kind="mp4", tenths=None, rotation=0):
    """A clip at ten frames a second, or with each picture at its time in `tenths` of a second."""
    with av.open(file := io.BytesIO(), "w", format=kind) as container:
        stream = container.add_stream("mpeg4", rate=10, options={"qmax": "2"})
        stream.width, stream.height = pictures[0].size
        if rotation:
            stream.set_display_rotation(rotation)
        for place, picture in enumerate(pictures):
            frame = av.VideoFrame.from_image(picture)
            frame.pts, frame.time_base = tenths[place] if tenths else place, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()


def flight(first, count, kind="mp4"):
    """A clip that shows a new scene each second."""
    return clip([scene(first + place // 10) for place in range(10 * count)], kind)
