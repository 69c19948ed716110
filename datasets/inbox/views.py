from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from datasets.core.permissions import current_user
from datasets.inbox import selectors, services


@require_safe
@never_cache
def inbox(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    items = selectors.inbox(user)
    services.mark_inbox_read(user=user)
    waiting = selectors.waiting_work(user)
    return render(request, "inbox/inbox.html", {"items": items, "waiting": waiting})
