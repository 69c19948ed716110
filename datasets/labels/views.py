import json
from collections.abc import Iterable
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from datasets.core.captions import one_line
from datasets.core.forms import OPENED_WITH
from datasets.core.permissions import current_user, dataset_page, get_visible
from datasets.core.views import paginate
from datasets.edits.image_lists import read_labels
from datasets.labels.jobs import CONVERT_LABELS, start_conversion
from datasets.labels.selectors import class_rows, example_captions
from datasets.labels.services import edit_labels
from datasets.labels.wording import ClassName, Wording, get_wording, save_wording
from datasets.models import Dataset, Image, Role
from moco_common.errors import MocoError
from moco_common.text import storable


@dataset_page(Role.ADMIN)
def labels_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    wording = stored = get_wording(dataset)
    error = ""
    if request.method == "POST":
        try:
            wording = _posted_wording(request, stored)
        except MocoError as refusal:
            error = str(refusal)
        if "HX-Request" in request.headers:
            preview = {"examples": example_captions(dataset, wording), "error": error}
            return render(request, "labels/_preview.html", preview)
        if not error:
            save_wording(dataset=dataset, wording=wording)
            if (action := request.POST.get("action")) in ("captions", "suggestions"):
                start_conversion(
                    dataset=dataset, as_suggestions=action == "suggestions", user=current_user(request)
                )
            else:
                messages.success(request, "Saved. Captions change when you convert again.")
            return redirect(request.get_full_path())
        wording = _posted_wording(request, stored, template=stored.template)  # keeps the typed names
    page = paginate(request, class_rows(dataset, wording), 200)
    context = {
        "opened_with": request.POST.get(OPENED_WITH) or json.dumps(_as_shown(stored, page)),
        "wording": wording,
        "template": request.POST.get("template", wording.template),
        "error": error,
        "examples": example_captions(dataset, wording),
        "page": page,
        "job": CONVERT_LABELS.of(dataset).filter(params__dry_run=False).first(),
    }
    return render(request, "labels/labels.html", context)


def _as_shown(wording: Wording, rows: Iterable[dict[str, Any]]) -> dict[str, Any]:
    names = {row["spellings"][0]: wording.name_of(row["spellings"][0]) for row in rows}
    return {"template": wording.template, "counting": wording.counting, "names": names}


def _posted_wording(request: HttpRequest, stored: Wording, template: str = "") -> Wording:
    """Apply only what the sender changed since the page was opened, so that an old page undoes nothing."""
    try:
        opened = json.loads(request.POST.get(OPENED_WITH) or "{}")
        shown = {name: ClassName._make(words) for name, words in opened.get("names", {}).items()}
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise MocoError("The form cannot be used as it is. Reload the page.") from None
    columns = [map(one_line, request.POST.getlist(name)) for name in ClassName._fields]
    rows = zip(request.POST.getlist("class"), *columns, strict=False)
    sent = {storable(class_name): ClassName._make(fields) for class_name, *fields in rows}
    names = {name: words for name, words in sent.items() if words != shown.get(name)}
    template = template or storable(request.POST.get("template", ""))
    if template == opened.get("template"):
        template = stored.template
    counting = "counting" in request.POST
    if counting == opened.get("counting"):
        counting = stored.counting
    return stored.with_changes(template, counting, names)


@require_POST
def save_labels(request: HttpRequest, image_id: int) -> JsonResponse:
    """Save the label editor's list. A refusal carries the stored labels, for the next attempt."""
    user = current_user(request)
    image = get_visible(user, Image.objects.select_related("dataset"), image_id, min_role=Role.REVIEWER)
    try:
        shown = request.POST.get("shown", "")
        wanted = request.POST.get("labels", "")
        if edit_labels(image=image, user=user, shown=shown, wanted=wanted):
            messages.success(request, "The labels are saved.")
    except MocoError as error:
        return JsonResponse({"detail": str(error), "labels": read_labels([image.pk])[image.pk]}, status=409)
    return JsonResponse({})
