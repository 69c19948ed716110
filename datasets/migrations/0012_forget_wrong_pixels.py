"""Forgets the thumbnails, vectors and fits that earlier releases made from the wrong pixels.

Those are of deep images, and of TIFFs that begin with a thumbnail, which also get their true size.
"""

from contextlib import suppress

from django.core.files.storage import default_storage
from django.db import migrations

from moco_common.deep_images import is_deep
from moco_common.errors import MocoError
from moco_common.images import inspect_image
from moco_common.tiff_pages import from_main_page

STEP = 500


def was_misread(sha256, images):
    try:
        with default_storage.open(f"images/{sha256[:2]}/{sha256}") as file:
            main_page = from_main_page(file)
            if main_page is file:
                return is_deep(file)
            with suppress(MocoError):  # It will say what is wrong when it is next shown.
                measured = inspect_image(main_page)
                images.filter(sha256=sha256).update(width=measured.width, height=measured.height)
            return True
    except FileNotFoundError:
        return True  # It may come back, and what is forgotten is only made again.


def forget(apps, schema_editor):
    images = apps.get_model("datasets", "Image").objects.exclude(
        name__iregex=r"\.(jpe?g|jpe|jfif|mpo|webp|bmp|heic|heif)$"
    )
    stored = list(images.values_list("sha256", flat=True).distinct())
    hashes = [sha256 for sha256 in stored if was_misread(sha256, images)]
    for sha256 in hashes:
        for size in ("thumb", "view", "full"):
            default_storage.delete(f"renditions/{sha256[:2]}/{sha256}-{size}.jpg")
    for start in range(0, len(hashes), STEP):
        part = hashes[start : start + STEP]
        apps.get_model("datasets", "Vector").objects.filter(sha256__in=part).delete()
        apps.get_model("datasets", "Neighbourhood").objects.filter(image__sha256__in=part).delete()
        apps.get_model("datasets", "CaptionFit").objects.filter(caption__image__sha256__in=part).delete()


class Migration(migrations.Migration):
    dependencies = [("datasets", "0011_crowds_and_class_lists")]
    operations = [migrations.RunPython(forget, migrations.RunPython.noop)]
