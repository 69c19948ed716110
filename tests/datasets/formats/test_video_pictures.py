import io
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from datasets.formats.records import Limits, ReadError, SourceFile
from datasets.formats.video import Clip
from moco_common.images import load_image
from tests.datasets.clips import scene


def encoded(frames, kind="mp4", codec="mpeg4", prepare=None, muxing=None, **options):
    with av.open(file := io.BytesIO(), "w", format=kind, options=muxing) as container:
        stream = container.add_stream(codec, rate=25, options={"qmax": "2", **options})
        stream.width, stream.height, stream.pix_fmt = frames[0].width, frames[0].height, frames[0].format.name
        if prepare:
            prepare(stream)
        for place, frame in enumerate(frames):
            frame.pts, frame.time_base = place, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()


def frames_of(picture, count=3):
    return [av.VideoFrame.from_image(picture).reformat(format="yuv420p") for _ in range(count)]


def taken(data, every=2):
    clip = Clip(SourceFile("clip", len(data), lambda: io.BytesIO(data)), Limits(), lambda *_: None)
    pictures = [np.asarray(load_image(frame.jpeg), int) for frame in clip.frames(every)]
    assert clip.damage == ""
    return pictures


def flat(y, u, v, size, depth=np.uint8):
    width, height = size
    frame = av.VideoFrame(width, height, "yuv420p" if depth == np.uint8 else "yuv420p10le")
    for plane, value in zip(frame.planes, (y, u, v), strict=True):
        plane.update(np.full(plane.buffer_size // depth().itemsize, value, depth).tobytes())
    return frame


@pytest.mark.parametrize(
    ("kind", "codec", "muxing"),
    [
        ("mpegts", "libx264", None),
        ("mpegts", "mpeg2video", {"mpegts_m2ts_mode": "1"}),
        ("mpeg", "mpeg1video", None),
        ("vob", "mpeg2video", None),
    ],
)
def test_transport_and_program_streams_give_frames(kind, codec, muxing):
    frames = [*frames_of(scene(1), 25), *frames_of(scene(2), 25)]
    pictures = taken(encoded(frames, kind, codec, muxing=muxing), every=1)
    assert [np.abs(pictures[at] - scene(at + 1)).mean() < 12 for at in range(len(pictures))] == [True, True]


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_a_clip_is_turned_and_then_mirrored(degrees, is_mirrored):
    data = encoded(
        frames_of(scene(1)), prepare=lambda stream: stream.set_display_rotation(degrees, hflip=is_mirrored)
    )
    expected = np.asarray(scene(1).rotate(degrees, expand=True))
    assert np.abs(taken(data)[0] - (expected[:, ::-1] if is_mirrored else expected)).mean() < 12


@pytest.mark.parametrize(("size", "codes"), [((1280, 720), (63, 102, 240)), ((320, 240), (81, 90, 240))])
def test_untagged_hd_is_bt709_and_smaller_video_bt601(size, codes):
    [picture] = taken(encoded([flat(*codes, size)]))
    assert list(picture[9, 9]) == pytest.approx([255, 0, 0], abs=5)


@pytest.mark.parametrize(
    ("transfer", "signals"), [(18, (0.38, 0.75, 0.85, 1)), (16, (0.38, 0.58, 0.65, 0.75))]
)
def test_hdr_grey_is_grey_and_highlights_stay_apart(transfer, signals):
    """The signals are BT.2408's grey card and reference white, and two highlights."""

    def tag(stream):
        context = stream.codec_context
        context.color_trc, context.color_primaries, context.colorspace = transfer, 9, 9

    def level(signal):
        frame = flat(round(64 + 876 * signal), 512, 512, (64, 48), np.uint16)
        frame.color_trc, frame.color_primaries, frame.colorspace = transfer, 9, 9
        return taken(encoded([frame], "matroska", "ffv1", tag))[0][9, 9, 1]

    grey, white, bright, brightest = map(level, signals)
    assert 90 < grey < 125 and 225 < white < bright < brightest


def test_an_interlaced_clip_shows_no_comb():
    pixels = np.zeros((96, 128, 3), np.uint8)
    pixels[0::2, 20:50] = pixels[1::2, 60:90] = 230
    data = encoded(frames_of(Image.fromarray(pixels)), "mpegts", "mpeg2video", flags="+ildct+ilme")
    [picture] = taken(data)
    assert np.abs(np.diff(picture[10:80], axis=0)).max() < 40 and picture.max() > 200


def test_pixels_are_made_square_unless_their_shape_is_absurd():
    def stretched(aspect):
        def prepare(stream):
            stream.codec_context.sample_aspect_ratio = Fraction(aspect)

        return encoded(frames_of(scene(1)), codec="libx264", prepare=prepare)

    assert taken(stretched(2))[0].shape == (96, 256, 3)
    with pytest.raises(ReadError, match="pixel aspect ratio of 50"):
        taken(stretched(50))
