from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from datasets.core.copies import relatives
from datasets.core.permissions import current_user, dataset_page
from datasets.core.views import post_data, refusal_on
from datasets.derived.forms import DeriveForm
from datasets.derived.jobs import start_deriving
from datasets.derived.services import suggested_slug
from datasets.models import Dataset, Role


@dataset_page(Role.ADMIN)
def kinds_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    form = DeriveForm(dataset, post_data(request))
    if form.is_valid():
        with refusal_on(form):
            options = form.options()
            slug = form.cleaned_data["slug"] or suggested_slug(dataset, options)
            start_deriving(source=dataset, slug=slug, options=options, user=current_user(request))
            messages.success(request, "This dataset has guidelines and members of its own. Choose them here.")
            return redirect("dataset-settings", slug)
    return render(request, "derived/kinds.html", {"form": form, "relatives": relatives(dataset)})
