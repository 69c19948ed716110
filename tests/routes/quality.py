from tests.routes import FORM, POST, Route, image, slug


def member(world):
    return [world.dataset.slug, world.annotator.pk]


def example(world):
    return [world.dataset.examples.create(image=world.image, good="A road.").pk]


ROUTES = [
    Route("own-work", "annotator", slug),
    Route("team-member", "reviewer", member, FORM),
    Route("inbox", "signed in"),
    Route("comment-add", "annotator", image, POST),
    Route("guidelines", "annotator", slug, FORM),
    Route("example-add", "admin", image, POST),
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
