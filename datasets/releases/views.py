from urllib.parse import urlencode

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from datasets.core.permissions import current_user, dataset_page
from datasets.core.views import parse_id, post_data, refusal_on
from datasets.models import Dataset, Role
from datasets.releases.forms import ReleaseForm
from datasets.releases.services import make_release, next_version


@dataset_page(Role.ADMIN)
def releases_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    if "withdraw" in request.POST:
        dataset.releases.filter(pk=parse_id(request.POST["withdraw"])).delete()
        messages.success(request, "The release is withdrawn. Its snapshot stays.")
        return redirect("releases", dataset.slug)
    form = ReleaseForm(post_data(request), initial={"version": next_version(dataset)})
    if form.is_valid():
        with refusal_on(form):
            release = make_release(dataset=dataset, user=current_user(request), **form.cleaned_data)
            messages.success(request, f"{release} is frozen. You can export it now, or at any later time.")
            return redirect(
                f"{reverse('export', args=[dataset.slug])}?{urlencode({'release': release.version})}"
            )
    releases = list(dataset.releases.select_related("snapshot", "created_by"))
    by_version = {release.version: release for release in releases}
    rows = [(release, by_version.get(release.previous_version)) for release in releases]
    return render(request, "releases/releases.html", {"form": form, "rows": rows})
