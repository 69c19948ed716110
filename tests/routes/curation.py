from tests.routes import FORM, POST, Route, slug


def activity(world):
    return [world.dataset.activities.create(title="Exclude").pk]


def finding(world):
    finding = world.dataset.findings.create(kind="dark", key="a", score=1, evidence={"captions": []})
    finding.images.add(world.image)
    return [finding.pk]


ROUTES = [
    Route("images", "annotator", slug, POST),
    Route("statistics", "reviewer", slug),
    Route("activity", "reviewer", slug),
    Route("activity-undo", "reviewer", activity, POST),
    Route("audit", "reviewer", slug, FORM),
    Route("finding", "reviewer", finding, POST),
    Route("map", "reviewer", slug, FORM),
]
