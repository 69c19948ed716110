from tests.routes import FORM, POST, Route, image, slug

ROUTES = [
    Route("home", "signed in"),
    Route("home", "admin", methods=POST),
    Route("demo", "admin", methods=POST),
    Route("dataset", "annotator", slug),
    Route("dataset-settings", "admin", slug, FORM),
    Route("images", "annotator", slug),
    Route("images-bulk", "reviewer", slug, POST),
    Route("images-selection", "reviewer", slug, POST),
    Route("image", "annotator", image),
    Route("image-file", "annotator", lambda world: [world.image.pk, "thumb"]),
    Route("api-datasets", "signed in"),
    Route("api-images", "annotator", slug),
]
