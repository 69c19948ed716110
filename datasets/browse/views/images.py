from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import redirect, render
from django.utils.cache import patch_cache_control
from django.views.decorators.http import require_safe

from datasets.claims.services.submissions import add_caption, caption_obstacle
from datasets.comments import services as comment_services
from datasets.comments.selectors import hidden_notice, thread
from datasets.core.borrowing import readable_suggestions
from datasets.core.navigation import IMAGE_PANELS
from datasets.core.permissions import (
    current_user,
    get_visible,
    hidden_splits,
    readable_captions,
    withheld_images,
)
from datasets.core.redactions import rendition_for
from datasets.core.selectors import team_members
from datasets.core.storage import RENDITION_SIDES
from datasets.core.views import form_page
from datasets.edits.image_lists import read_labels
from datasets.guidelines import services as guidelines
from datasets.labels.selectors import known_classes, label_changes
from datasets.models import Image, Role
from moco_common.deep_images import Tone
from moco_common.errors import MocoError

CACHE_SECONDS = 24 * 3600


class ToneForm(forms.Form):
    brightness = forms.FloatField(min_value=0, max_value=100)
    contrast = forms.FloatField(min_value=0, max_value=100)


@form_page
def image_page(request: HttpRequest, image_id: int) -> HttpResponse:
    user = current_user(request)
    image = get_visible(user, Image.objects.select_related("dataset"), image_id)
    if request.method != "POST":
        return image_response(request, image)
    try:
        add_caption(image=image, user=user, text=request.POST.get("caption", ""))
    except MocoError as error:
        return image_response(request, image, caption_error=str(error))
    messages.success(request, "The caption is added.")
    return redirect(image)


def image_response(request: HttpRequest, image: Image, **errors: str) -> HttpResponse:
    """Render the image's page. `errors` are the refusals of its forms, which then keep what was typed."""
    user = current_user(request)
    dataset = image.dataset
    comments = thread(image, user)
    siblings = (
        dataset.images.exclude(id__in=withheld_images(user, dataset))
        .order_by("id")
        .values_list("id", flat=True)
    )
    captions = readable_captions(user, dataset).filter(image=image)
    context = {
        "dataset": dataset,
        "tab": "images",
        "image": image,
        "captions": captions.select_related("author").order_by("id"),
        "hides_captions": image.split in hidden_splits(user, dataset),
        "suggestions": readable_suggestions(user, dataset).filter(image=image),
        "labels": read_labels([image.pk])[image.pk],
        "classes": known_classes(dataset) if user.can_review else [],
        "label_history": label_changes([image.pk]).select_related("activity__user")[:10],
        "attributes": image.attributes.order_by("name", "value"),
        "batch": dataset.batches.filter(pk=image.batch_id or 0).first(),
        "is_flagged": image.flags.filter(resolved_at=None).exists(),
        "comments": comments,
        "hidden_comments": image.comments.count() - len(comments),
        "team": team_members(dataset).exclude(pk=user.pk),
        "obstacle": caption_obstacle(image, user),
        "assigned": [assignment.user for assignment in image.assignments.select_related("user")],
        "previous": siblings.filter(id__lt=image.pk).last(),
        "next": siblings.filter(id__gt=image.pk).first(),
        "panels": IMAGE_PANELS,
    }
    return render(request, "browse/image.html", context | errors, status=400 if errors else 200)


@require_safe
def image_file(request: HttpRequest, image_id: int, size: str) -> HttpResponse:
    user = current_user(request)
    image = get_visible(user, Image.objects.only("sha256", "dataset"), image_id)
    if size not in RENDITION_SIDES:
        raise Http404
    tone = None
    if request.GET.keys() & ToneForm.base_fields:
        form = ToneForm(request.GET)
        if not form.is_valid():
            return HttpResponseBadRequest("Give brightness and contrast as numbers from 0 to 100.")
        tone = Tone(**form.cleaned_data)
    jpeg = rendition_for(user, image, size, tone)
    response = HttpResponse(jpeg, content_type="image/jpeg") if jpeg else HttpResponse(status=204)
    # Only an address with a version changes when a region is hidden.
    patch_cache_control(response, private=True, max_age=CACHE_SECONDS if "v" in request.GET else 0)
    return response


@form_page
def add_comment(request: HttpRequest, image_id: int) -> HttpResponse:
    user = current_user(request)
    image = get_visible(user, Image.objects.select_related("dataset"), image_id)
    if request.method != "POST":  # A refusal is shown at this address, so signing in can lead back to it.
        return redirect(image)
    try:
        comment = comment_services.add_comment(image=image, user=user, text=request.POST.get("comment", ""))
    except MocoError as error:
        return image_response(request, image, comment_error=str(error))
    if "@" in comment.text and not comment_services.mentioned(image, comment.text):
        messages.warning(request, "The comment is saved, but it mentions nobody of this dataset's team.")
        return redirect(image)
    if notice := hidden_notice(comment):
        messages.warning(request, notice)
        return redirect(image)
    return redirect(f"{image.get_absolute_url()}#thread")


@form_page
def add_example(request: HttpRequest, image_id: int) -> HttpResponse:
    image = get_visible(current_user(request), Image.objects.all(), image_id, min_role=Role.ADMIN)
    if request.method != "POST":
        return redirect(image)
    typed = {name: request.POST.get(name, "") for name in ("good", "bad", "reason")}
    try:
        guidelines.add_example(image=image, **typed)
    except MocoError as error:
        return image_response(request, image, example_error=str(error))
    messages.success(request, "The example is added. People will see it when they next open the editor.")
    return redirect("guidelines", image.dataset.slug)
