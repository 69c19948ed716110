"""The image page's panel that draws a model's occlusion map."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from captioning.learning.current_model import usable_models
from captioning.model_store import load_stored
from captioning.training.runs import model_of
from captioning.vectors import load_picture
from datasets.access import get_visible, person
from datasets.models import Image, Role
from datasets.pages import form_page
from worker.context import JobContext
from worker.jobs import start_job
from worker.kinds import job_kind
from worker.models import Job


@form_page
def occlusion_panel(request: HttpRequest, image_id: int) -> HttpResponse:
    """It shows the image's latest map, and asks again while that is being made."""
    image = get_visible(person(request), Image.objects.select_related("dataset"), image_id, least=Role.ADMIN)
    models = usable_models(image.dataset)
    for model in models:
        if str(model.pk) == request.POST.get("model"):
            start_job(
                kind="occlusion",
                title=f"Occlusion map by {model}",
                params={"model": model.pk, "sha256": image.sha256},
                scope=image.dataset.slug,
                user=person(request),
            )
    maps = Job.objects.filter(kind="occlusion", scope=image.dataset.slug, params__sha256=image.sha256)
    context = {"image": image, "models": models, "job": maps.order_by("id").last()}
    return render(request, "captioning/_occlusion.html", context)


@job_kind("occlusion", queue="interactive")
def draw_occlusion(job: JobContext) -> dict[str, Any]:
    from captioning.ml.occlusion import occlusion
    from captioning.ml.relevancy import overlay

    job.progress(0, 0, "Loading the model")
    network, sha256 = load_stored(model_of(job).file_name).network, job.params["sha256"]
    picture = load_picture(sha256)
    found = occlusion(network, picture, sha256, lambda done, total: job.progress(done, total, "Covering"))
    return {"caption": found.caption, "map": overlay(picture, found.heat), "largest_drop": found.largest_drop}
