"""A caption's page: edit it, read its history, restore a version."""

from itertools import pairwise

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from datasets.claims.services.editing import edit_caption, may_edit
from datasets.core.permissions import current_user, get_visible, require_readable
from datasets.edits.captions import history
from datasets.models import Caption, User
from datasets.review.forms import CaptionChangeForm
from moco_common.errors import Conflict, MocoError

NO_SLOT = (
    "The image has no slot for this caption, so it waits in Review under Late. "
    "Approving it there adds it all the same."
)


def caption_page(request: HttpRequest, caption_id: int) -> HttpResponse:
    user = current_user(request)
    caption = get_visible(
        user, Caption.objects.select_related("image__dataset"), caption_id, via="image__dataset"
    )
    require_readable(user, caption)
    context: dict[str, object] = {"text": caption.text}
    status = 200
    if request.method == "POST":
        if not may_edit(user, caption):
            raise PermissionDenied("You can change only your own captions.")
        try:
            messages.success(request, _change(caption, user, CaptionChangeForm(request.POST)))
            caption.refresh_from_db()
            if caption.status == Caption.Status.LATE:
                messages.warning(request, NO_SLOT)
            return redirect("caption", caption.pk)
        except MocoError as error:
            caption.refresh_from_db()
            conflict = error.details if isinstance(error, Conflict) else {}
            text = conflict.get("yours", request.POST.get("text", caption.text))
            context = {"error": str(error), "conflict": conflict, "text": text}
            status = 409 if conflict else 400
    context |= {
        "dataset": caption.image.dataset,
        "tab": "images",
        "caption": caption,
        "may_edit": may_edit(user, caption),
        "versions": list(pairwise([*history(caption), None])),
    }
    return render(request, "review/caption.html", context, status=status)


def _change(caption: Caption, user: User, form: CaptionChangeForm) -> str:
    if not form.is_valid():
        raise MocoError("The form cannot be used as it is. Reload the page.")
    values = form.cleaned_data
    change = {"caption": caption, "user": user, "expected_version": values["version"]}
    if values["delete"]:
        edit_caption(**change, status=Caption.Status.DELETED)
        return "The caption is deleted. Its history stays."
    if values["restore"]:
        revision = get_object_or_404(caption.revisions, version=values["restore"])
        edit_caption(**change, text=revision.text, note=f"Restored version {revision.version}.")
        return f"Version {revision.version} is restored."
    edit_caption(**change, text=values["text"])
    return "The caption is saved."
