"""The image page's panel that shows a model's occlusion map."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from captioning.suggestions.services.current_model import usable_models
from captioning.training.jobs.occlusion import start_occlusion
from datasets.core.permissions import current_user, get_visible
from datasets.core.views import form_page
from datasets.models import Image, Role
from worker.models import Job


@form_page
def occlusion_panel(request: HttpRequest, image_id: int) -> HttpResponse:
    """It shows the image's latest map, and asks again while that is being made."""
    image = get_visible(
        current_user(request), Image.objects.select_related("dataset"), image_id, min_role=Role.ADMIN
    )
    models = usable_models(image.dataset)
    for model in models:
        if str(model.pk) == request.POST.get("model"):
            start_occlusion(model=model, image=image, user=current_user(request))
    maps = Job.objects.filter(kind="occlusion", scope=image.dataset.slug, params__sha256=image.sha256)
    context = {"image": image, "models": models, "job": maps.order_by("id").last()}
    return render(request, "training/_occlusion.html", context)
