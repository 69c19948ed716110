"""The view that applies a bulk action to the selected images, or to all that match the filters."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_POST

from datasets.bulk.actions import PREVIEW_IMAGES, Options, action_title, plan
from datasets.bulk.forms import BULK_FORMS
from datasets.bulk.jobs import run_bulk_action
from datasets.claims.services.assignments import assign_images
from datasets.core.permissions import current_user, dataset_page, require_role
from datasets.core.selectors import team_members
from datasets.core.views import parse_id
from datasets.edits.descriptions import describe_counts
from datasets.filtering import ranked_search
from datasets.filtering.filters import filtered_ids
from datasets.filtering.selections import unpack_ids
from datasets.models import Dataset, Role
from moco_common.errors import MocoError
from worker.db.id_lists import fetch_ids, id_list
from worker.models import Job

PREVIEW_ROWS = 50


@dataset_page(Role.REVIEWER)
@require_POST
def bulk_action(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    if action := request.POST.get("preview"):
        return render(request, "bulk/_preview.html", _preview(request, dataset, action))
    action = request.POST.get("action", "")
    ids = _selection(request, dataset)
    if action == "assign":
        _assign(request, dataset, ids)
    else:
        options = _options(request, action)
        done = run_bulk_action(
            dataset=dataset, user=current_user(request), action=action, options=options, image_ids=ids
        )
        if isinstance(done, Job):
            return redirect("activity", dataset.slug)
        if changed := describe_counts(done):
            messages.success(request, f"{done.title}: {changed} changed. The Activity page can undo it.")
        else:
            messages.warning(request, f"{done.title}: there was nothing to change.")
    if "stay" in request.POST and ids:  # sent from an image's own page
        return redirect("image", ids[0])
    return redirect(f"{reverse('images', args=[dataset.slug])}?{request.GET.urlencode()}")


def _assign(request: HttpRequest, dataset: Dataset, ids: Sequence[int]) -> None:
    require_role(current_user(request), Role.ADMIN)
    people = list(team_members(dataset).filter(username__in=request.POST.getlist("people")))
    count = assign_images(images=dataset.images.filter(id__in=id_list(ids)), people=people)
    outcome = f"given to {', '.join(map(str, people))}" if people else "open to everyone"
    messages.success(request, f"{count:,} image{pluralize(count)} {outcome}.")


def _preview(request: HttpRequest, dataset: Dataset, action: str) -> dict[str, Any]:
    try:
        if action not in ("replace", "tidy"):
            raise MocoError("Only changes of text have a preview.")
        ids = _selection(request, dataset)
        options = _options(request, action)
        edits = plan(action, options, ids[:PREVIEW_IMAGES])
        shown = list(islice(edits, PREVIEW_ROWS))
        count = len(shown) + sum(1 for _ in edits)
    except MocoError as error:
        return {"error": str(error)}
    return {
        "action": action,
        "title": action_title(action, options),
        "edits": shown,
        "count": count,
        "looked_at": PREVIEW_IMAGES if len(ids) > PREVIEW_IMAGES else None,
    }


def _options(request: HttpRequest, action: str) -> Options:
    if action not in BULK_FORMS:
        raise MocoError("Choose what to do with the images.")
    if not (form := BULK_FORMS[action](request.POST)).is_valid():
        raise MocoError(" ".join(f"{form[name].label}: {errors[0]}" for name, errors in form.errors.items()))
    return form.cleaned_data


def _selection(request: HttpRequest, dataset: Dataset) -> list[int]:
    """Return the chosen ids. The grid sends all that it counted, and a script can send `everything=on`."""
    everything = request.POST.get("everything")
    if everything is None:
        if not (ids := list(filter(None, map(parse_id, request.POST.getlist("image"))))):
            raise MocoError("Select some images first.")
    elif everything not in ("on", "1", "true", ""):
        ids = unpack_ids(everything)
    elif ranked_search.is_ranked(request.GET):
        search = ranked_search.earlier_search(dataset, current_user(request), request.POST.get("search", ""))
        ids = search.result.get("images", [])
    else:
        return filtered_ids(dataset, request.GET)
    return fetch_ids(dataset.images.filter(id__in=id_list(ids))).tolist()
