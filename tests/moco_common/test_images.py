import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from moco_common import images
from moco_common.errors import MocoError
from moco_common.images import load_image


def saved(size, kind, **options):
    Image.linear_gradient("L").rotate(30).resize(size).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def test_importing_leaves_pillows_limit_alone():
    code = "from PIL import Image; import moco_common.images; exit(Image.MAX_IMAGE_PIXELS != 89_478_485)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_our_limit_decides_and_pillows_stays_on(monkeypatch, recwarn, kind):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100_000)
    data = saved((1000, 500), kind)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: load_image(data, max_pixels=500_000).size, range(8))) == {(1000, 500)}
    for size in [(1000, 501), (2000, 1000)]:
        with pytest.raises(MocoError, match=r"limit of 0\.5 megapixels"):
            load_image(saved(size, kind), max_pixels=500_000)
    assert (Image.MAX_IMAGE_PIXELS, recwarn.list) == (500_000, [])


@pytest.mark.parametrize("orientation", range(10))
def test_an_image_is_turned_upright_and_keeps_no_tags(orientation):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
    data = saved((6, 4), "PNG", exif=exif)
    image = load_image(data)
    assert image.size == ((4, 6) if 5 <= orientation <= 8 else (6, 4))
    assert image.tobytes() == ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB").tobytes()
    assert image.info == {}


@pytest.mark.parametrize("mode", ["RGBA", "P", "I;16"])
@pytest.mark.parametrize("side", [70, 400])
def test_a_huge_image_is_converted_in_tiles_that_leave_no_seams(mode, side, monkeypatch):
    values = np.random.default_rng(0).integers(256, size=(150, 210, 4), dtype=np.uint8)
    ramp = Image.fromarray(np.arange(150 * 210, dtype=np.uint16).reshape(150, 210))
    picture = ramp if mode == "I;16" else Image.fromarray(values).convert(mode)
    picture.save(file := io.BytesIO(), "PNG")
    whole = load_image(file.getvalue(), max_side=side)
    seen, convert = [], images._to_srgb

    def watched(image):
        seen.append((max(image.size), images._HUGE_LOCK.locked()))
        return convert(image)

    for name, value in {"_HUGE_PIXELS": 1000, "_TILE_SIDE": 48, "_to_srgb": watched}.items():
        monkeypatch.setattr(images, name, value)
    tiled = load_image(file.getvalue(), max_side=side)
    assert np.abs(np.asarray(tiled, int) - np.asarray(whole, int)).max() <= 1
    assert all(size < 80 and is_locked for size, is_locked in seen)


@pytest.mark.parametrize(("kind", "suffix"), [("AVIF", ".avif"), ("GIF", ".gif")])
def test_avif_and_still_gif_are_read(kind, suffix):
    Image.new("RGB", (30, 20), (200, 40, 40)).save(file := io.BytesIO(), kind)
    assert load_image(file.getvalue()).getpixel((5, 5)) == pytest.approx((200, 40, 40), abs=4)
    assert images.image_suffix(file.getvalue()) == suffix


def test_an_animated_gif_is_refused_by_name():
    frames = [Image.new("RGB", (30, 20), colour) for colour in ("red", "blue")]
    frames[0].save(file := io.BytesIO(), "GIF", save_all=True, append_images=frames[1:])
    with pytest.raises(MocoError, match="animated"):
        images.inspect_image(file.getvalue())
