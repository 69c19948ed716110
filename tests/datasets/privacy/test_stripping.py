import io

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image

from datasets.formats.positions import is_position, without_positions
from datasets.privacy.location import without_location
from moco_common.images import load_image
from moco_common.redaction import with_regions_hidden
from tests.datasets.privacy.planted import LATITUDE, SUFFIXES, TRACES, all_kinds, saved, scene
from tests.moco_common.test_deep_images import thermal, tiff

LIMIT = 10**6
FILES = all_kinds() | {"comment.gif": saved(Image.fromarray(scene()), "GIF", comment=LATITUDE)}


@pytest.mark.parametrize("name", FILES)
def test_the_position_goes_and_every_pixel_stays(name):
    original = FILES[name]
    stripped, removed = without_location(original, LIMIT)
    assert any(trace in original for trace in TRACES) and not any(trace in stripped for trace in TRACES)
    assert removed and load_image(stripped).size == (96, 64)
    assert load_image(stripped).tobytes() == load_image(original).tobytes()


def test_what_was_removed_is_named():
    assert without_location(FILES["jpeg.jpg"], LIMIT).removed == {"GPS data", "XMP", "embedded thumbnails"}
    assert without_location(FILES["heif.heic"], LIMIT).removed == {"GPS data", "XMP"}
    assert without_location(FILES["geo.tif"], LIMIT).removed == {"GeoTIFF positions", "XMP"}


def test_a_tiff_keeps_its_pages_bands_and_depth():
    before, after = (
        tifffile.TiffFile(io.BytesIO(data)).pages
        for data in (FILES["geo.tif"], without_location(FILES["geo.tif"], LIMIT).data)
    )
    assert len(after) == 2 and all(np.array_equal(before[n].asarray(), after[n].asarray()) for n in (0, 1))


@pytest.mark.parametrize("kind", [*SUFFIXES, "GIF", "BMP"])
def test_an_image_with_nothing_to_remove_keeps_its_bytes(kind):
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = "A maker"
    exif[ExifTags.Base.Orientation] = 3
    for options in ({}, {"exif": exif.tobytes()}):
        data = saved(Image.fromarray(scene()), kind, **options)
        assert without_location(data, LIMIT) == (data, set())


@pytest.mark.parametrize("name", ["jpeg.jpg", "png.png", "webp.webp", "heif.heic", "comment.gif"])
def test_what_follows_the_picture_goes(name):
    clean = without_location(FILES[name], LIMIT).data
    assert LATITUDE.encode() not in without_location(clean + LATITUDE.encode(), LIMIT).data


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_deep_image_is_hidden_upright_and_keeps_its_other_values(orientation):
    values = thermal() + np.arange(60, dtype=np.uint16)[:, None] * 7
    original = tiff(values, extratags=[(274, "H", 1, orientation)])
    untouched = with_regions_hidden(original, [], LIMIT)
    assert load_image(untouched).tobytes() == load_image(original).tobytes()
    expected = tifffile.imread(io.BytesIO(untouched))
    height, width = expected.shape
    expected[: height // 2, : width // 4] = 0
    assert np.array_equal(
        tifffile.imread(io.BytesIO(with_regions_hidden(original, [(0, 0, 0.25, 0.5)], LIMIT))), expected
    )


def test_a_deep_png_keeps_its_depth():
    hidden = imagecodecs.png_decode(
        with_regions_hidden(imagecodecs.png_encode(thermal()), [(0, 0, 0.5, 1)], LIMIT)
    )
    assert not hidden[:, :50].any() and np.array_equal(hidden[:, 50:], thermal()[:, 50:])


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        ("P", "GIF"),
        ("P", "PNG"),
        ("1", "TIFF"),
        ("L", "JPEG"),
        ("CMYK", "JPEG"),
        ("RGBA", "WEBP"),
        ("LA", "PNG"),
        ("RGB", "BMP"),
    ],
)
def test_every_mode_is_filled_with_black(mode, kind):
    original = saved(Image.new("RGB", (32, 32), "white").convert(mode), kind)
    shown = np.asarray(load_image(with_regions_hidden(original, [(0, 0, 0.5, 1)], LIMIT)))
    assert shown[:, :16].max() < 12 and shown[:, 17:].min() > 235


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(
            (name, "52.5")
            for name in ("lat", "Longitude", "GPSLatitude", "droneLat2", "lat_lng", "Breitengrad", "纬度")
        ),
        ("long", "13,409419"),
        ("long", "-0.127758"),
        ("Long", "13.41"),
        ("declat", "52.520817"),
        ("LONDD", "-0.127758"),
        ("where", "52.520817 | 13.409419"),
        ("where", "(52.520817,  13.409419)"),
        ("link", "https://maps.example.org/?q=51.5074%2C-0.1277"),
        ("UTM_E", "392000"),
        ("y", "5820123.4"),
        ("where", "52.520817, 13.409419"),
        ("where", "-33.8688 151.2093"),
        ("where", "+52.5208+013.4094/"),
        ("where", "52°31'15\"N"),
        ("where", "52.5208 N"),
        ("where", "33U UU 92000 20123"),
        ("shape", "POINT (13 52)"),
        ("link", "https://maps.example.org/?lat=52.5&lon=13.4"),
    ],
)
def test_a_position_is_known_by_its_name_or_its_looks(name, value):
    assert is_position(name, value)


def test_other_metadata_stays():
    fields = {
        "flight": "7",
        "altitude": "120.512",
        "platform": "Su-25",
        "clip_seconds": "12.345",
        "long": "yes",
        "coordinator": "Team A",
        "taken": "2024-05-01 12:30:45.123",
        "scores": "0.1234, 0.5678",
        "translation": "none",
    }
    tags = ["wet", "52.520817,13.409419"]
    assert without_positions(fields | {"tags": tags}) == (fields | {"tags": ["wet"]}, ["tags"])
