from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from captioning.ml.methods.prefix.config import MaeConfig, PrefixConfig
from captioning.models import TrainedModel
from captioning.training.forms import TryForm
from captioning.training.jobs.preview import TRY_MODEL, Picture, as_picture, start_try, uploaded_picture
from captioning.training.views.models import get_model
from datasets.core.permissions import current_user
from datasets.core.storage import read_image
from datasets.core.views import form_page, parse_id
from moco_common.errors import MocoError
from worker.models import Job


@form_page
def try_page(request: HttpRequest, model_id: int) -> HttpResponse:
    model = get_model(request, model_id)
    tries = TRY_MODEL.of(model.dataset).filter(params__model=model.pk)
    job = tries.filter(pk=parse_id(request.GET.get("job", ""))).first()
    form = (
        TryForm(request.POST, request.FILES)
        if request.method == "POST"
        else TryForm(initial=job.params if job else {})
    )
    if not isinstance(model.config, MaeConfig):
        del form.fields["guide"]
    if not isinstance(model.config, PrefixConfig):
        del form.fields["phrase"]
    if form.is_valid():
        try:
            started = start_try(
                model=model,
                picture=_picture(form, model, job),
                guide=form.cleaned_data.get("guide", ""),
                phrase=request.POST.get("word", "").replace("\0", "") or form.cleaned_data.get("phrase", ""),
                user=current_user(request),
            )
            return redirect(f"{request.path}?job={started.pk}")
        except MocoError as error:
            form.add_error(None, str(error))
    context = {"dataset": model.dataset, "tab": "models", "model": model, "form": form, "job": job}
    return render(request, "training/try.html", context)


def _picture(form: TryForm, model: TrainedModel, earlier: Job | None) -> Picture:
    if file := form.cleaned_data["file"]:
        return uploaded_picture(file)
    if name := form.cleaned_data["name"]:
        if image := model.dataset.images.filter(name=name).first():
            return as_picture(read_image(image.sha256))
        raise MocoError(f"{model.dataset.name} has no image named {name}.")
    if earlier is None:
        raise MocoError("Choose an image first.")
    return TRY_MODEL.params_of(earlier).picture
