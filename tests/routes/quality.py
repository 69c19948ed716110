from captioning.models import Pair
from tests.routes import FORM, POST, Route, image, slug


def member(world):
    return [world.dataset.slug, world.annotator.pk]


def example(world):
    return [world.dataset.examples.create(image=world.image, good="A road.").pk]


def comparison(world):
    captioners = [{"name": name, "label": name} for name in ("human", "retrieval")]
    return [world.dataset.comparisons.create(split="test", captioners=captioners, sample_size=1, raters=2).pk]


def pair(world):
    texts = {"first": 0, "second": 1, "first_text": "A road.", "second_text": "A river."}
    return [Pair.objects.create(comparison_id=comparison(world)[0], image=world.image, **texts).pk]


ROUTES = [
    Route("api-team-record", "annotator", slug),
    Route("comparisons", "admin", slug, FORM),
    Route("comparison", "admin", comparison, FORM),
    Route("judge", "annotator", slug, FORM),
    Route("api-comparisons", "admin", slug, FORM),
    Route("api-comparison", "admin", comparison, ("GET", "PUT", "DELETE")),
    Route("api-next-pair", "annotator", slug),
    Route("api-judgement", "annotator", pair, ("PUT",)),
    Route("own-work", "annotator", slug),
    Route("team-member", "reviewer", member, FORM),
    Route("inbox", "signed in"),
    Route("comment-add", "annotator", image, FORM),
    Route("guidelines", "annotator", slug, FORM),
    Route("example-add", "admin", image, FORM),
    Route("example-remove", "admin", slug, POST),
    Route("api-own-work", "annotator", slug),
    Route("api-team", "reviewer", slug),
    Route("api-send-back", "reviewer", member, POST),
    Route("api-riskiest", "reviewer", slug),
    Route("api-flags-answer", "reviewer", image, POST),
    Route("api-image-captions", "annotator", image, POST),
    Route("api-comments", "annotator", image, FORM),
    Route("api-inbox", "signed in"),
    Route("api-inbox-read", "signed in", methods=POST),
    Route("api-guidelines", "annotator", slug),
    Route("api-guidelines-read", "annotator", slug, POST),
    Route("api-examples", "admin", image, POST),
    Route("api-example", "admin", example, ("DELETE",)),
]
