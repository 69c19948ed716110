"""Changing one caption. `changes.py` does the same for many at once, and must keep the same rules."""

from django.db import transaction
from django.utils import timezone

from datasets.core import slots
from datasets.core.tallies import StatusChange, count_decisions
from datasets.models import Caption, CaptionFit, Image, Revision, User
from datasets.models.captions import CaptionState
from moco_common.errors import Conflict


@transaction.atomic
def revise_caption(
    *,
    caption: Caption,
    user: User | None,
    text: str | None = None,
    status: str | None = None,
    note: str = "",
    expected_version: int | None = None,
) -> Caption:
    """Append a version. With `expected_version`, refuse if someone else changed the caption first."""
    image = Image.objects.filter(pk=caption.image_id)
    slots.lock(image)
    caption = Caption.objects.get(pk=caption.pk)
    text = text or caption.text
    status = status or caption.status
    if (text, status) == (caption.text, caption.status) and note in ("", caption.note):
        return caption  # which makes a request that is sent twice harmless
    if expected_version not in (None, caption.version):
        raise Conflict(
            f"{caption.changed_by or 'Someone'} changed this caption in the meantime.",
            current=caption.text,
            yours=text,
        )
    state = {field.attname: getattr(caption, field.attname) for field in CaptionState._meta.fields}
    Revision.objects.create(caption=caption, **state)
    if text != caption.text:
        CaptionFit.objects.filter(caption=caption).delete()  # It measured the old text.
    old_status = caption.status
    caption.version += 1
    caption.text = text
    caption.status = status
    caption.note = note
    caption.changed_by = user
    caption.changed_at = timezone.now()
    caption.save()
    slots.recount(image)
    change = StatusChange(caption.image.dataset_id, caption.author_id, old_status, status)
    count_decisions([change], user, caption.changed_at)
    return caption


def history(caption: Caption) -> list[CaptionState]:
    """Return every version of the caption, newest first."""
    return [caption, *caption.revisions.select_related("changed_by").order_by("-version")]
