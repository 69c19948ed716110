from django.utils import timezone

from datasets.models import User


def mark_inbox_read(*, user: User) -> None:
    user.inbox_read_at = timezone.now()
    User.objects.filter(pk=user.pk).update(inbox_read_at=user.inbox_read_at)
