"""The page on which reviewers hide regions. It uses the box editor, whose rows begin with a class."""

import json
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST
from rest_framework.exceptions import ValidationError

from datasets.bulk.jobs import run_bulk_action
from datasets.core.permissions import current_user, get_visible
from datasets.core.redactions import hidden_boxes
from datasets.core.serializers import BoxesField
from datasets.core.views import form_page
from datasets.models import Change, Image, Role
from datasets.privacy.services import set_redactions
from moco_common.errors import MocoError

CHANGES_SHOWN = 10


@form_page
def privacy_page(request: HttpRequest, image_id: int) -> HttpResponse:
    image = _image(request, image_id)
    if request.method == "POST":
        return _mark(request, image)
    changes = Change.objects.filter(image=image, after__has_key="redactions").order_by("-id")
    context = {
        "dataset": image.dataset,
        "tab": "images",
        "image": image,
        "rows": _rows(image),
        "changes": changes.select_related("activity__user")[:CHANGES_SHOWN],
    }
    return render(request, "privacy/image.html", context)


@require_POST
def save_regions(request: HttpRequest, image_id: int) -> JsonResponse:
    """Save the editor's list. A refusal carries the stored rows, for the next attempt."""
    image = _image(request, image_id)
    try:
        boxes = _boxes(request.POST.get("labels", ""))
        previous = _boxes(request.POST.get("shown", ""))
        if set_redactions(image=image, user=current_user(request), boxes=boxes, previous=previous):
            messages.success(request, "The hidden regions are saved.")
    except MocoError as error:
        return JsonResponse({"detail": str(error), "labels": _rows(image)}, status=409)
    return JsonResponse({})


def _mark(request: HttpRequest, image: Image) -> HttpResponse:
    """Mark the image as checked and go on to the next that is not, or take the mark away."""
    dataset = image.dataset
    action = "mark_unchecked" if "uncheck" in request.POST else "mark_checked"
    run_bulk_action(
        dataset=dataset, user=current_user(request), action=action, options={}, image_ids=[image.pk]
    )
    if "uncheck" in request.POST:
        return redirect("image-privacy", image.pk)
    unchecked = dataset.images.filter(privacy_checked=False, excluded=False).order_by("id")
    if following := unchecked.filter(id__gt=image.pk).first() or unchecked.first():
        return redirect("image-privacy", following.pk)
    messages.success(request, "Every included image is checked for privacy.")
    return redirect("images", dataset.slug)


def _image(request: HttpRequest, image_id: int) -> Image:
    images = Image.objects.select_related("dataset")
    return get_visible(current_user(request), images, image_id, min_role=Role.REVIEWER)


def _rows(image: Image) -> list[list[Any]]:
    return [["", *box] for box in hidden_boxes(image)]


def _boxes(rows: str) -> list[list[float]]:
    try:
        return BoxesField().run_validation([row[1:] for row in json.loads(rows)])
    except (ValueError, TypeError, LookupError, RecursionError, ValidationError):
        raise MocoError("The regions cannot be read. Reload the page.") from None
