from django.utils import timezone

from datasets.models import Claim
from tests.routes import FORM, POST, Route, image, slug


def claim(world):
    values = {"dataset": world.dataset, "image": world.image, "user": world.annotator}
    return [Claim.objects.create(expires_at=timezone.now(), **values).pk]


def caption(world):
    return [world.caption.pk]


ROUTES = [
    Route("editor", "annotator", slug),
    Route("editors", "signed in"),
    Route("spelling", "annotator", slug, POST),
    Route("api-claims", "annotator", slug, FORM),
    Route("api-renew", "annotator", slug, FORM),
    Route("api-release", "annotator", claim, ("DELETE",), owner_only=True),
    Route("api-submit", "annotator", claim, POST, owner_only=True),
    Route("api-amend", "annotator", claim, POST, owner_only=True),
    Route("api-skip", "annotator", claim, POST, owner_only=True),
    Route("caption", "annotator", caption, FORM),
    Route("caption-decide", "reviewer", caption, POST),
    Route("review", "reviewer", slug, FORM),
    Route("flagged", "reviewer", slug),
    Route("flag-decide", "reviewer", image, POST),
    Route("team", "reviewer", slug),
]
