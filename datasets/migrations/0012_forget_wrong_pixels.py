"""Forgets what earlier releases made from the wrong pixels of deep images: thumbnails, vectors and fits."""

from django.core.files.storage import default_storage
from django.db import migrations

from moco_common.deep_images import is_deep

STEP = 500


def is_stored_deep(sha256):
    try:
        with default_storage.open(f"images/{sha256[:2]}/{sha256}") as file:
            return is_deep(file)
    except FileNotFoundError:
        return True  # It may come back, and what is forgotten is only made again.


def forget(apps, schema_editor):
    images = apps.get_model("datasets", "Image").objects.exclude(
        name__iregex=r"\.(jpe?g|jpe|jfif|mpo|webp|bmp|heic|heif)$"
    )
    hashes = list(filter(is_stored_deep, images.values_list("sha256", flat=True).distinct()))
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
