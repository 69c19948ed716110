"""The model list, the training form and a model's own page."""

from typing import Any

from django.contrib import messages
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from captioning.ml.registry import METHODS, PRESETS, RECOMMENDED_METHOD, make_config
from captioning.models import TrainedModel
from captioning.training.adapters import zipped_adapter
from captioning.training.charts import model_charts, stage_summaries
from captioning.training.estimate import estimate_run
from captioning.training.forms import MethodForm, SettingsForm
from captioning.training.jobs.upload import upload_model
from captioning.training.services.current_model import current_model
from captioning.training.services.models import delete_model, keep_best_epoch, start_training
from captioning.training.storage import model_file_response
from datasets.core.permissions import current_user, dataset_page, get_visible
from datasets.core.views import form_page, paginate, post_data
from datasets.models import Dataset, Role
from moco_common.errors import MocoError


def get_model(request: HttpRequest, model_id: int) -> TrainedModel:
    rows = TrainedModel.objects.select_related("dataset", "job", "snapshot")
    return get_visible(current_user(request), rows, model_id, min_role=Role.ADMIN)


@form_page
@dataset_page(Role.ADMIN)
def model_list(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    if request.method == "POST":
        if "file" not in request.FILES:
            raise MocoError("Choose a model file to upload.")
        return redirect(
            upload_model(dataset=dataset, file=request.FILES.getlist("file")[0], user=current_user(request))
        )
    models = dataset.trained_models.filter(for_study=False).select_related("job").defer("knowledge")
    page = paginate(request, models, 30)
    paper_methods = {name: method for name, method in METHODS.items() if name != RECOMMENDED_METHOD}
    return render(
        request, "training/models.html", {"dataset": dataset, "page": page, "paper_methods": paper_methods}
    )


@form_page
@dataset_page(Role.ADMIN)
def train_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    """The method and preset are in the address. As settings change, htmx posts them for a new estimate."""
    choice = MethodForm({"method": RECOMMENDED_METHOD, "preset": "quick", **request.GET.dict()})
    if not choice.is_valid():
        return redirect("train", dataset.slug)
    method = choice.cleaned_data["method"]
    preset = choice.cleaned_data["preset"]
    presets = {name: PRESETS[name] for name in METHODS[method].presets}
    if preset not in presets:
        return redirect(f"{request.path}?method={method}")
    form = SettingsForm(post_data(request), dataset=dataset, method=method, preset=preset)
    only_estimate = "HX-Request" in request.headers
    if form.is_valid() and not only_estimate:
        job = start_training(
            dataset=dataset,
            method=method,
            preset=preset,
            changes=form.cleaned_data,
            user=current_user(request),
        )
        return redirect(job.link)
    context: dict[str, Any] = {
        "dataset": dataset,
        "form": form,
        "methods": METHODS,
        "presets": presets,
        "recommended": RECOMMENDED_METHOD,
    }
    if not form.errors:
        try:
            context["estimate"] = estimate_run(
                dataset, form.config if form.is_bound else make_config(method, preset, form.initial)
            )
        except MocoError as error:
            context["refusal"] = error
    return render(request, "training/_estimate.html" if only_estimate else "training/train.html", context)


@require_safe
def model_page(request: HttpRequest, model_id: int) -> HttpResponse:
    model = get_model(request, model_id)
    epochs = model.history.get("epochs", [])
    shown = model.best_epoch if model.ready else epochs[-1] if epochs else None
    samples = []
    if shown:
        for sha256, text in zip(model.report["sample_hashes"], shown["samples"], strict=True):
            if image := model.dataset.images.filter(sha256=sha256).first():
                samples.append((image, text))
    context = {
        "dataset": model.dataset,
        "tab": "models",
        "model": model,
        "is_current": model == current_model(model.dataset),
        "job": model.job,
        "charts": model_charts(model),
        "shown": shown,
        "samples": samples,
        "stages": stage_summaries(model),
        "reconstructions": [
            (image, reconstruction)
            for reconstruction in model.report.get("reconstructions", [])
            if (image := model.dataset.images.filter(sha256=reconstruction["sha256"]).first())
        ],
    }
    return render(
        request,
        "training/_curves.html" if "HX-Request" in request.headers else "training/model.html",
        context,
    )


@require_safe
def model_download(request: HttpRequest, model_id: int) -> FileResponse:
    return model_file_response(get_model(request, model_id))


@require_safe
def model_adapter(request: HttpRequest, model_id: int) -> FileResponse:
    model = get_model(request, model_id)
    name = f"{model.dataset.slug}-adapter-{model.pk}"
    return FileResponse(zipped_adapter(model, name), as_attachment=True, filename=f"{name}.zip")


@require_POST
def model_keep(request: HttpRequest, model_id: int) -> HttpResponse:
    job = keep_best_epoch(model=get_model(request, model_id), user=current_user(request))
    return redirect(job.link)


@require_POST
def model_delete(request: HttpRequest, model_id: int) -> HttpResponse:
    model = get_model(request, model_id)
    delete_model(model=model)
    messages.success(request, f"Deleted model {model_id}.")
    return redirect("models", model.dataset.slug)
