import io
from importlib import import_module

import pytest
import tifffile
from django.apps import apps
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from datasets.core.storage import read_rendition
from datasets.models import Image, Vector
from moco_common.images import load_image
from tests.datasets.files import picture
from tests.moco_common.test_deep_images import thermal, tiff


@pytest.mark.also_on_postgres
def test_the_upgrade_forgets_only_what_was_made_from_deep_images(load):
    load(
        {
            "deep.tif": tiff(thermal()),
            "plain.tif": picture(1, "TIFF"),
            "plain.png": picture(2, "PNG"),
            "a.jpg": 3,
        }
    )
    hashes = dict(Image.objects.values_list("name", "sha256"))
    for sha256 in hashes.values():
        Vector.objects.create(encoder="e", sha256=sha256, data=b"")
        default_storage.save(f"renditions/{sha256[:2]}/{sha256}-thumb.jpg", ContentFile(b"old"))
    import_module("datasets.migrations.0012_forget_wrong_pixels").forget(apps, None)
    deep = hashes.pop("deep.tif")
    assert set(Vector.objects.values_list("sha256", flat=True)) == set(hashes.values())
    assert {read_rendition(sha256, "thumb") for sha256 in hashes.values()} == {b"old"}
    assert load_image(read_rendition(deep, "thumb")).size == (100, 60)


def test_the_upgrade_gives_a_tiff_that_begins_with_a_thumbnail_its_true_size(load):
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        writer.write(thermal("uint8", 0, 9)[:6, :10], subfiletype=1, metadata=None)
        writer.write(thermal("uint8", 0, 9), metadata=None)
    load({"scan.tif": file.getvalue()})
    Image.objects.update(width=10, height=6)
    import_module("datasets.migrations.0012_forget_wrong_pixels").forget(apps, None)
    assert Image.objects.values_list("width", "height").get() == (100, 60)


def test_only_a_deep_image_is_toned_by_the_server(load, admin, signed_in):
    load({"deep.tif": tiff(thermal()), "a.jpg": 1})
    client = signed_in(admin)
    deep, plain = (Image.objects.get(name=name).view_url for name in ("deep.tif", "a.jpg"))
    darker = load_image(client.get(f"{deep}&brightness=0.5&contrast=1").content)
    assert darker.getpixel((99, 9))[0] == pytest.approx(128, abs=3)
    assert load_image(client.get(deep).content).getpixel((99, 9))[0] > 250
    assert client.get(f"{plain}&brightness=0.5&contrast=1").status_code == 204
    assert client.get(f"{deep}&brightness=nan&contrast=1").status_code == 400
