"""The image grid, and what can be done to a selection on it."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from datasets.access import dataset_page, person, require_role
from datasets.annotation.assignments import assign_images, team_of
from datasets.browse.filters import ImageFilter
from datasets.models import Caption, Dataset, Image, Role, Split
from worker.errors import MocoError

PAGE_SIZE = 60


@dataset_page()
@require_safe
def image_grid(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    filters = ImageFilter(request.GET, dataset.images.order_by("id"))
    page = Paginator(filters.qs.values_list("id", flat=True), PAGE_SIZE).get_page(request.GET.get("page"))
    live = Caption.objects.filter(image=OuterRef("pk"), status__in=Caption.LIVE).order_by("id")
    images = Image.objects.filter(id__in=list(page)).annotate(caption=Subquery(live.values("text")[:1]))
    context = {
        "dataset": dataset,
        "form": filters.form,
        "page": page,
        "images": images.order_by("id"),
        "splits": Split.values,
        "team": team_of(dataset),
    }
    return render(request, "datasets/grid.html", context)


@dataset_page(Role.REVIEWER)
@require_POST
def bulk_action(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    images = _selection(request, dataset)
    if request.POST.get("action") == "assign":
        require_role(person(request), Role.ADMIN)
        people = list(team_of(dataset).filter(username__in=request.POST.getlist("people")))
        count = assign_images(images=images, people=people)
        outcome = f"given to {', '.join(map(str, people))}" if people else "open to everyone"
    elif (split := request.POST.get("split")) in Split.values:
        count, outcome = images.update(split=split), f"moved to {split}"
    else:
        raise MocoError("Choose a split to move the images to.")
    messages.success(request, f"{count:,} image{pluralize(count)} {outcome}.")
    return redirect(f"{reverse('images', args=[dataset.slug])}?{request.GET.urlencode()}")


def _selection(request: HttpRequest, dataset: Dataset) -> QuerySet[Image]:
    if "everything" in request.POST:
        filters = ImageFilter(request.GET, dataset.images.all())
        if not filters.is_valid():
            raise MocoError("The filter is not valid, so nothing was changed.")
        return filters.qs
    if ids := [each for each in request.POST.getlist("image") if each.isdecimal()]:
        return dataset.images.filter(id__in=ids)
    raise MocoError("Select some images first.")
