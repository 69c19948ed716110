import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import ExifTags, Image, ImageOps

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
