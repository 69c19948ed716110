from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from datasets.browse.views.images import image_response
from datasets.core.permissions import current_user, dataset_page, get_visible
from datasets.core.views import parse_id
from datasets.guidelines import services
from datasets.guidelines.selectors import Guidelines, guidelines_for
from datasets.models import Dataset, Image, Role
from moco_common.errors import Conflict, MocoError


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


@require_POST
def add_example(request: HttpRequest, image_id: int) -> HttpResponse:
    image = get_visible(current_user(request), Image.objects.all(), image_id, min_role=Role.ADMIN)
    typed = {name: request.POST.get(name, "") for name in ("good", "bad", "reason")}
    try:
        services.add_example(image=image, **typed)
    except MocoError as error:
        return image_response(request, image, example_error=str(error))
    messages.success(request, "The example is added. People will see it when they next open the editor.")
    return redirect("guidelines", image.dataset.slug)


@dataset_page(Role.ADMIN)
@require_POST
def remove_example(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    services.remove_example(dataset=dataset, example_id=parse_id(request.POST.get("example", "")))
    return redirect("guidelines", dataset.slug)
