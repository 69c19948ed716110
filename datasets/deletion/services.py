"""Purging one image for good, from the dataset, its snapshots and storage."""

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import F
from django.urls import reverse

from datasets.core.storage import delete_unused_files, image_files_lock
from datasets.edits.image_rows import delete_image_rows
from datasets.exporting.jobs import discard_downloads
from datasets.importing.kinds import IMPORT
from datasets.importing.services import discard_upload, is_being_read, uploads_holding
from datasets.models import (
    Attribute,
    Claim,
    Dataset,
    Image,
    Snapshot,
)
from datasets.snapshots.services import read_snapshot, snapshots_lock, store_images


def purge_image(*, image: Image) -> list[str]:
    """Purge the image, and return the steps that would remove the copies of its file that have to stay.

    The row goes last, so a purge that was cut short can be run again.
    """
    dataset = image.dataset
    steps = []
    with snapshots_lock(dataset):
        Image.objects.filter(pk=image.pk).update(excluded=True)  # keeps it out of later snapshots
        for content_hash in set(dataset.snapshots.values_list("content_hash", flat=True)):
            _rewrite_snapshots(dataset, content_hash, image.pk)
    discard_downloads(dataset)
    if image.attributes.filter(name=Attribute.CLIP).exists():  # a preview may show it
        IMPORT.of(dataset).filter(state__has_key="frames").update(state={})
    for owner, upload in uploads_holding(image.sha256):
        if owner == dataset and not is_being_read(dataset, upload):
            discard_upload(dataset=dataset, upload=upload)
        else:
            steps.append(f"discard an upload on the Import page of {owner.name}")
    with image_files_lock():
        delete_unused_files([image.sha256], leaving=[image.pk])
        with transaction.atomic():
            _remove_from_claims(image)
            delete_image_rows([image.pk])
    twins = Image.objects.filter(sha256=image.sha256).select_related("dataset")[:10]
    return [*(f"purge {twin.name} in {twin.dataset.name}" for twin in twins), *dict.fromkeys(steps)]


def _remove_from_claims(image: Image) -> None:
    """Remove the suggestions that were borrowed from the image from the copies that claims keep."""
    checks = image.dataset.claims.filter(decoy_from=image.pk)
    checks.filter(attention=Claim.Attention.SET).update(attention="")
    checks.update(decoy="", decoy_marks={})
    source = reverse("image-file", args=[image.pk, "thumb"])
    claims = image.dataset.claims.filter(suggestions__icontains=source)
    for pk, offered in list(claims.values_list("id", "suggestions")):
        kept = [suggestion for suggestion in offered if suggestion.get("source_url") != source]
        Claim.objects.filter(pk=pk).update(suggestions=kept)


def _rewrite_snapshots(dataset: Dataset, content_hash: str, image_id: int) -> None:
    old = Snapshot(dataset=dataset, content_hash=content_hash)
    if next((image.id for image in read_snapshot(old) if image.id >= image_id), None) != image_id:
        return
    new = store_images(dataset, (image for image in read_snapshot(old) if image.id != image_id))
    dataset.snapshots.filter(content_hash=content_hash).update(
        content_hash=new.content_hash, counts=new.counts, purged_images=F("purged_images") + 1
    )
    default_storage.delete(old.file_name)
