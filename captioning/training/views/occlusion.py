"""The image page's panel that shows a model's occlusion map."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from captioning.training.jobs.occlusion import OCCLUSION, start_occlusion
from captioning.training.services.current_model import usable_models
from datasets.core.permissions import current_user, get_visible
from datasets.core.views import form_page
from datasets.models import Image, Role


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
    latest = OCCLUSION.of(image.dataset).filter(params__sha256=image.sha256).first()
    context = {"image": image, "models": models, "job": latest}
    return render(request, "training/_occlusion.html", context)
