"""Purging one image for good, from the dataset, its snapshots and storage."""

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import F, Q

from datasets.core.copies import with_copies
from datasets.core.redactions import leave_regions_to_twins
from datasets.core.storage import delete_unused_files, image_files_lock
from datasets.core.suggestions import forget_deleted_sources
from datasets.edits.image_rows import delete_image_rows
from datasets.exports.jobs import discard_downloads
from datasets.imports.kinds import IMPORT
from datasets.imports.services import discard_upload, is_being_read, uploads_holding
from datasets.models import (
    Activity,
    Attribute,
    Claim,
    Dataset,
    Image,
    Snapshot,
)
from datasets.snapshots.services import read_snapshot, snapshots_lock, store_images


def purge_image(*, image: Image) -> list[str]:
    """Purge the image, and return the steps that would remove the copies of its file that have to stay.

    It goes from its source and from every derived dataset. The rows go last, so a purge that was cut short
    can be run again.
    """
    while image.source:
        image = image.source
    dataset = image.dataset
    steps = []
    family = list(
        Image.objects.filter(id__in=with_copies([image.pk])).select_related("dataset").order_by("id")
    )
    for member in family:
        _remove_from_snapshots(member)
    if image.attributes.filter(name=Attribute.CLIP).exists():  # a preview may show it
        IMPORT.of(dataset).filter(state__has_key="frames").update(state={})
    for owner, upload in uploads_holding(image.sha256):
        if owner == dataset and not is_being_read(dataset, upload):
            discard_upload(dataset=dataset, upload=upload)
        else:
            steps.append(f"discard an upload on the Import page of {owner.name}")
    with image_files_lock():
        delete_unused_files([image.sha256], leaving=with_copies([image.pk]))
        with transaction.atomic():
            captions = [(member, list(member.captions.values_list("id", flat=True))) for member in family]
            leave_regions_to_twins(image)
            _remove_from_activities(image, family)
            delete_image_rows([image.pk])
            for member, caption_ids in captions:
                _remove_from_claims(member, caption_ids)
    twins = Image.objects.filter(sha256=image.sha256, source=None).select_related("dataset")[:10]
    return [*(f"purge {twin.name} in {twin.dataset.name}" for twin in twins), *dict.fromkeys(steps)]


def _remove_from_snapshots(image: Image) -> None:
    dataset = image.dataset
    with snapshots_lock(dataset):
        Image.objects.filter(pk=image.pk).update(excluded=True)  # keeps it out of later snapshots
        for content_hash in set(dataset.snapshots.values_list("content_hash", flat=True)):
            _rewrite_snapshots(dataset, content_hash, image.pk)
    discard_downloads(dataset)


def _remove_from_activities(image: Image, family: list[Image]) -> None:
    """Take the image's name out of the titles that end in it."""
    for activity in Activity.objects.filter(changes__image__in=family).distinct():
        if activity.title.endswith(f" {image.name}"):
            activity.title = activity.title.removesuffix(image.name) + "a purged image"
            activity.save(update_fields=["title"])


def _remove_from_claims(image: Image, caption_ids: list[int]) -> None:
    """Erase the copies of a purged image's captions that claims keep, in every dataset."""
    is_its_decoy = Q(decoy_from=image.pk) | Q(decoy_marks__source_caption__in=caption_ids)
    checks = image.dataset.claims.filter(is_its_decoy)
    checks.filter(attention=Claim.Attention.SET).update(attention="")
    checks.update(decoy="", decoy_marks={})
    may_hold_one = Q(pk=None)
    for pk in caption_ids:
        may_hold_one |= Q(suggestions__icontains=f'"source_caption": {pk}')
    forget_deleted_sources(Claim.objects.filter(may_hold_one))


def _rewrite_snapshots(dataset: Dataset, content_hash: str, image_id: int) -> None:
    old = Snapshot(dataset=dataset, content_hash=content_hash)
    if next((image.id for image in read_snapshot(old) if image.id >= image_id), None) != image_id:
        return
    new = store_images(dataset, (image for image in read_snapshot(old) if image.id != image_id))
    dataset.snapshots.filter(content_hash=content_hash).update(
        content_hash=new.content_hash, counts=new.counts, purged_images=F("purged_images") + 1
    )
    default_storage.delete(old.file_name)
