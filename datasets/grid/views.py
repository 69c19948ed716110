"""The image grid."""

from typing import Any

from django import forms
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from datasets.core.permissions import current_user, dataset_page, readable_captions, withheld_images
from datasets.core.selectors import team_members
from datasets.core.views import form_page, paginate, parse_id
from datasets.filtering import ranked_search
from datasets.filtering.filters import ImageFilter, filtered_ids, filters_in, unsearchable_splits
from datasets.filtering.matches import SORTS, Matches, first_matches, sorted_matches
from datasets.filtering.ranked_search import SEARCH
from datasets.filtering.selections import pack_ids, save_selection
from datasets.filtering.text_index import best_match
from datasets.models import Caption, Dataset, Image, Role, Split
from moco_common.errors import MocoError

PAGE_SIZE = 60
MAX_PAGE = 10**7
# Charts and the map link to these. They have no control of their own, only a chip that removes them.
MAP_FILTERS = ("lasso", "selection")
LINKED_FILTERS = ("words", "width", "height", "except_splits", "batch", *MAP_FILTERS)


@dataset_page()
@form_page
def image_grid(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    user = current_user(request)
    if request.method == "POST":
        if "picture" not in request.FILES:
            raise MocoError("Choose an image to search by.")
        upload = ranked_search.save_upload(dataset=dataset, file=request.FILES["picture"])  # type: ignore[arg-type]
        return redirect(f"{request.path}?picture={upload.key}")

    filters = ImageFilter(request.GET, dataset.images.all(), only_given=False)
    search = None
    ids = list[int]()
    query = dict[str, Any](request.GET.items())
    is_whole = True
    withheld = set(withheld_images(user, dataset))
    if hidden := unsearchable_splits(dataset, user, query):
        query["except_splits"] = ",".join([*hidden, query.get("except_splits", "")]).rstrip(",")
    if filters.is_valid() and ranked_search.is_ranked(request.GET):
        search = ranked_search.search_for(dataset, user, query)
        ids = search.result.get("images", [])
    elif filters.is_valid():
        ids, is_whole = _matches(dataset, query, spare=len(withheld))
    if withheld:
        ids = [pk for pk in ids if pk not in withheld]
    page = paginate(request, ids, PAGE_SIZE)
    form = filters.form
    for name in LINKED_FILTERS:
        form.fields[name].widget = forms.HiddenInput()
    context = {
        "dataset": dataset,
        "form": form,
        "controls": [field for field in form.visible_fields() if field.name != "q"],
        "chips": _chips(request, form),
        "sorts": {name: label for name, (label, _) in SORTS.items()},
        "search": search,
        "like": search and dataset.images.filter(sha256=SEARCH.params_of(search).like).first(),
        "page": page,
        "images": _tiles(
            dataset.images.all(), readable_captions(user, dataset), list(page), form.cleaned_data.get("q", "")
        ),
        "all_ids": pack_ids(ids) if user.can_review and is_whole else "",
        "is_uncounted": not is_whole,
        "hidden_splits": hidden,
        "splits": Split.values,
        "team": team_members(dataset),
    }
    return render(request, "grid/grid.html", context)


def _matches(dataset: Dataset, query: dict[str, Any], *, spare: int) -> Matches:
    """Find enough images for the page and `spare` more, or all of them if the query asks for a count."""
    number = min(parse_id(query.get("page", "")) or 1, MAX_PAGE)
    wanted = None if "counted" in query else number * PAGE_SIZE + 1 + spare
    if query.get("sort") in SORTS:
        return sorted_matches(dataset, query, query["sort"], wanted)
    return first_matches(dataset, query, wanted) if wanted else Matches(filtered_ids(dataset, query), True)


@dataset_page(Role.REVIEWER)
@require_POST
def open_selection(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    """Store the images chosen on the map, and show them on the grid at an address that can be shared."""
    if not (ids := set(map(parse_id, request.POST.get("images", "").split(","))) - {0}):
        raise MocoError("Select some images first.")
    selection = save_selection(dataset=dataset, image_ids=list(ids))
    return redirect(f"{reverse('images', args=[dataset.slug])}?selection={selection.key}")


def _tiles(images: QuerySet[Image], captions: QuerySet[Caption], ids: list[int], query: str) -> list[Image]:
    """Each with a `caption`: its first, or the one that a search found."""
    live = captions.filter(status__in=Caption.LIVE).order_by("id")
    first = Subquery(live.filter(image=OuterRef("pk")).values("text")[:1])
    found: dict[int, Any] = images.annotate(caption=first).in_bulk(ids)
    if query:
        texts: dict[int, list[str]] = {}
        for image_id, text in live.filter(image__in=list(found)).values_list("image_id", "text"):
            texts.setdefault(image_id, []).append(text)
        for image_id, own in texts.items():
            found[image_id].caption = best_match(query, own)
    return [found[pk] for pk in ids if pk in found]


def _chips(request: HttpRequest, form: forms.Form) -> list[tuple[str, str]]:
    """Each filter in words, with the address that lacks it."""
    chips = []
    for name, value in filters_in(request.GET).items():
        if name != "q":
            rest = request.GET.copy()
            del rest[name]
            rest.pop("page", None)
            label = str(form[name].label)
            value = dict(getattr(form.fields[name], "choices", ())).get(value, value)
            chips.append((label if name in MAP_FILTERS else f"{label}: {value}", f"?{rest.urlencode()}"))
    return chips
