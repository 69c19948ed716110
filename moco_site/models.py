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


class Identity(models.Model):
    """A person as an OpenID Connect provider knows them. A stranger has no account yet."""

    issuer = models.TextField()
    subject = models.TextField()
    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="identity")
    # These two only help an admin to tell who it is.
    name = models.TextField()
    email = models.TextField()
    is_admitted = models.BooleanField(default=False)  # by an admin, so that they need no group
    # What their groups gave at the last sign-in. It goes when the groups do.
    granted_role = models.CharField(max_length=10, blank=True)
    granted_datasets = models.JSONField(default=list)  # ids
    seen_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_identity_a_subject")]
