"""The Effort page, which shows how much typing the suggestions save."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from captioning.suggestions.jobs.effort import EFFORT, HELD_OUT, start_replay
from captioning.suggestions.selectors import LATEST_CAPTIONS, real_work
from datasets.core.permissions import current_user, dataset_page, require_role
from datasets.models import Dataset, Role


@dataset_page(Role.REVIEWER)
def effort_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    if request.method == "POST":
        require_role(current_user(request), Role.ADMIN)
        start_replay(dataset=dataset, split=request.POST.get("split", ""), user=current_user(request))
        return redirect("effort", dataset.slug)
    sources, typed = real_work(dataset)
    replays = EFFORT.of(dataset)[:10]
    context = {
        "dataset": dataset,
        "sources": sources,
        "typed": typed,
        "replays": replays,
        "splits": HELD_OUT,
        "latest": LATEST_CAPTIONS,
    }
    return render(request, "suggestions/effort.html", context)
