from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from datasets.browse.views.images import image_response
from datasets.core.permissions import current_user, get_visible
from datasets.discussion import selectors, services
from datasets.models import Image
from moco_common.errors import MocoError


@require_POST
def add_comment(request: HttpRequest, image_id: int) -> HttpResponse:
    user = current_user(request)
    image = get_visible(user, Image.objects.select_related("dataset"), image_id)
    try:
        comment = services.add_comment(image=image, user=user, text=request.POST.get("comment", ""))
    except MocoError as error:
        return image_response(request, image, comment_error=str(error))
    if "@" in comment.text and not services.mentioned(image, comment.text):
        messages.warning(request, "The comment is saved, but it mentions nobody of this dataset's team.")
        return redirect(image)
    return redirect(f"{image.get_absolute_url()}#thread")


@require_safe
@never_cache
def inbox(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    items = selectors.inbox(user)
    services.mark_inbox_read(user=user)
    waiting = selectors.waiting_work(user)
    return render(request, "discussion/inbox.html", {"items": items, "waiting": waiting})
