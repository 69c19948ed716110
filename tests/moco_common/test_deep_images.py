import io

import imagecodecs
import numpy as np
import pytest
import tifffile

from datasets.privacy.location import without_location
from moco_common.deep_images import Tone, is_deep
from moco_common.errors import MocoError
from moco_common.images import inspect_image, load_image

RAMP = np.tile(np.linspace(0, 1, 100), (60, 1))
COLOURS = np.repeat(np.array([[[255, 40, 30], [100, 170, 230]]]), 30, axis=1).repeat(40, axis=0)
NO_DATA = 42113


def tiff(values, **options):
    tifffile.imwrite(file := io.BytesIO(), values, **options)
    return file.getvalue()


def shown(data, **options):
    return np.asarray(load_image(data, **options), int)


def thermal(dtype=np.uint16, low=29_000, span=600):
    return (low + span * RAMP).astype(dtype)


@pytest.mark.parametrize(
    "data",
    [
        imagecodecs.png_encode(thermal()),
        tiff(thermal(), compression="lzw", tile=(32, 32)),
        tiff(thermal(), byteorder=">", bigtiff=True),
        tiff(thermal(np.int16, -300)),
        tiff(thermal(np.float32, 293, 4)),
        tiff(thermal(np.float64, 0, 0.01)),
    ],
    ids=["png", "lzw", "big-endian", "signed", "kelvin", "faint"],
)
def test_a_deep_grey_image_uses_its_real_range(data):
    assert np.abs(shown(data)[..., 0] - 255 * RAMP).max() <= 2


@pytest.mark.parametrize(
    ("dtype", "stray", "rows", "tags"),
    [
        (np.float32, -10_000, 25, []),
        (np.float32, 12_345, 25, [(NO_DATA, "s", 0, "12345")]),
        (np.float32, np.nan, 25, []),
        (np.float32, -3.4e38, 25, []),
        (np.uint16, 0, 25, []),
        (np.uint16, 61_000, 0, []),
    ],
)
def test_empty_parts_and_stray_extremes_do_not_flatten_it(dtype, stray, rows, tags):
    values = thermal(dtype)
    values[:rows] = stray
    values[0, :3] = stray
    assert np.abs(shown(tiff(values, extratags=tags))[-1, :, 0] - 255 * RAMP[0]).max() <= 15


def with_infrared(colours):
    return np.dstack([colours, colours[..., 0] // 3])


@pytest.mark.parametrize(
    "data",
    [
        tiff((COLOURS * 16).astype(np.uint16), photometric="rgb"),
        imagecodecs.png_encode((COLOURS * 4).astype(np.uint16)),
        tiff((COLOURS * 257).astype(np.uint16), photometric="rgb"),
        tiff(with_infrared(COLOURS).astype(np.uint8), photometric="rgb", extrasamples=["unassalpha"]),
        tiff(with_infrared(COLOURS * 8).astype(np.uint16), photometric="minisblack", planarconfig="contig"),
        tiff(
            np.dstack([COLOURS, COLOURS]).transpose(2, 0, 1).astype(np.float32) / 900,
            photometric="minisblack",
            planarconfig="separate",
        ),
    ],
    ids=["12-bit", "10-bit-png", "16-bit", "infrared-as-alpha", "four-bands", "six-planes"],
)
def test_colours_are_the_first_three_bands_and_survive_the_removal_of_tags(data):
    assert np.abs(shown(data) - COLOURS).max() <= 1
    assert np.array_equal(shown(without_location(data, 10**6).data), shown(data))


def test_real_transparency_is_still_white_paper():
    alpha = np.full(COLOURS.shape[:2], 255)
    alpha[:10] = 0
    pixels = shown(tiff(np.dstack([COLOURS, alpha]).astype(np.uint8), photometric="rgb"))
    assert pixels[:10].min() == 255 and np.array_equal(pixels[10:], COLOURS[10:])


def test_a_deep_image_is_turned_upright_and_loses_only_its_other_tags():
    data = tiff(thermal(), extratags=[(274, "H", 1, 6), (33922, "d", 6, (0, 0, 0, 13.4, 52.5, 0))])
    stripped = without_location(data, 10**6).data
    assert (inspect_image(data).width, shown(data).shape) == (60, (100, 60, 3))
    assert np.array_equal(shown(stripped), shown(data))
    page = tifffile.TiffFile(io.BytesIO(stripped)).pages.first
    assert 33922 not in page.tags and np.array_equal(page.asarray(), thermal())


def test_the_sliders_reach_what_8_bits_hide():
    values = thermal(span=20_000)
    values[0, :2] = 63_000, 65_000
    values[1, :2] = 39_010, 39_030
    plain = shown(tiff(values))[..., 0]
    assert plain[0, 0] == plain[0, 1] and plain[1, 0] == plain[1, 1]
    darker = shown(tiff(values), tone=Tone(brightness=0.4))[..., 0]
    harder = shown(tiff(values), tone=Tone(contrast=6))[..., 0]
    assert darker[0, 0] < darker[0, 1] and harder[1, 0] < harder[1, 1]


def test_an_ordinary_tiff_is_left_to_pillow():
    assert not is_deep(io.BytesIO(tiff(COLOURS.astype(np.uint8), photometric="rgb")))


def test_too_many_bands_and_damage_are_named():
    cube = tiff(np.zeros((50, 50, 40), np.float32), photometric="minisblack", planarconfig="contig")
    with pytest.raises(MocoError, match="40 bands"):
        load_image(cube, max_pixels=10_000)
    for whole in (tiff(thermal()), imagecodecs.png_encode(thermal())):
        with pytest.raises(MocoError, match="damaged"):
            load_image(whole[: len(whole) // 2])


@pytest.mark.parametrize("values", [COLOURS.astype(np.uint8), thermal()], ids=["ordinary", "deep"])
@pytest.mark.parametrize("layout", [{}, {"subifds": 1}], ids=["next-page", "sub-page"])
@pytest.mark.parametrize("bigtiff", [False, True])
def test_a_thumbnail_on_the_first_page_is_passed_over(values, layout, bigtiff):
    with tifffile.TiffWriter(file := io.BytesIO(), bigtiff=bigtiff) as writer:
        writer.write(np.zeros((4, 6, 3), np.uint8), photometric="rgb", subfiletype=1, metadata=None, **layout)
        writer.write(values, metadata=None)
    measured = inspect_image(file.getvalue())
    assert (measured.height, measured.width) == values.shape[:2]
    assert np.array_equal(shown(file.getvalue()), shown(tiff(values)))
