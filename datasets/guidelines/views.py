from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from datasets.core.permissions import current_user, dataset_page
from datasets.core.views import parse_id
from datasets.guidelines import services
from datasets.guidelines.selectors import Guidelines, guidelines_for
from datasets.models import Dataset, Role
from moco_common.errors import Conflict


def guidelines_response(request: HttpRequest, guidelines: Guidelines, *, before_editor: bool) -> HttpResponse:
    context = {"guidelines": guidelines, "before_editor": before_editor, "tab": "guidelines"}
    return render(request, "guidelines/guidelines.html", context)


@dataset_page()
def guidelines_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    user = current_user(request)
    if request.method != "POST":
        return guidelines_response(request, guidelines_for(dataset, user), before_editor=False)
    try:
        services.mark_read(dataset=dataset, user=user, version=request.POST.get("version", ""))
    except Conflict as error:
        messages.warning(request, str(error))
    return redirect("editor" if "to_editor" in request.POST else "guidelines", dataset.slug)


@dataset_page(Role.ADMIN)
@require_POST
def remove_example(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    services.remove_example(dataset=dataset, example_id=parse_id(request.POST.get("example", "")))
    return redirect("guidelines", dataset.slug)
