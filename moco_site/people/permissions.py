from typing import Any

from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request


class IsExpectedUser(IsAuthenticated):
    """Refuses a page whose `X-Expected-User` header has another id than the person now signed in.

    A browser's tabs share one sign-in, so an open editor would otherwise go on under a new name.
    """

    def has_permission(self, request: Request, view: Any) -> bool:
        if not super().has_permission(request, view):
            return False
        if request.headers.get("X-Expected-User") not in (None, str(request.user.pk)):
            detail = f"{request.user} has signed in since this page was opened."
            raise PermissionDenied({"detail": detail, "signed_in": str(request.user)})
        return True
