from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from datasets.core.permissions import (
    dataset_page,
)
from datasets.core.services import change_settings
from datasets.core.views import post_data
from datasets.models import Dataset, Role
from datasets.settings.forms import SettingsForm
from moco_common.errors import MocoError


@dataset_page(Role.ADMIN)
def settings(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    form = SettingsForm(post_data(request), instance=Dataset.objects.get(pk=dataset.pk))
    if form.is_valid():
        try:
            change_settings(dataset=dataset, **form.cleaned_data)
            messages.success(request, "The settings are saved.")
            return redirect("dataset-settings", dataset.slug)
        except MocoError as error:
            form.add_error("min_words", str(error))
    return render(request, "settings/settings.html", {"form": form})
