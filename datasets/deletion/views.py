from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from datasets.core.permissions import current_user, dataset_page, get_visible
from datasets.deletion.jobs import start_deletion
from datasets.deletion.services import purge_image
from datasets.models import Dataset, Image, Role


@require_POST
def purge(request: HttpRequest, image_id: int) -> HttpResponse:
    image = get_visible(current_user(request), Image.objects.all(), image_id, min_role=Role.ADMIN)
    if steps := purge_image(image=image):
        messages.warning(
            request, f"{image.name} is purged, but a copy stays until you also {', '.join(steps)}."
        )
    else:
        messages.success(request, f"{image.name} is purged from the dataset, its snapshots and storage.")
    return redirect("images", image.dataset.slug)


@dataset_page(Role.ADMIN)
@require_POST
def delete(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    confirmation = request.POST.get("confirmation", "")
    return redirect(start_deletion(dataset=dataset, confirmation=confirmation, user=current_user(request)))
