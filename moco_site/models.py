from django.conf import settings
from django.db import models
from django.utils import timezone


class ApiToken(models.Model):
    """Only a token's hash is stored, so a copy of the database signs nobody in."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True)
    prefix = models.CharField(max_length=8)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)  # to the minute

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class SentForm(models.Model):
    """A form that was sent lately, with the answer to give if it is sent again."""

    digest = models.CharField(max_length=64, unique=True)
    location = models.TextField(blank=True)  # where the answer led; empty while the form is being handled
    messages = models.JSONField(default=list)  # [level, text] pairs
    created_at = models.DateTimeField(auto_now_add=True)
