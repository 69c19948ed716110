from tests.routes import FORM, POST, Route, slug

ROUTES = [
    Route("suggestions", "reviewer", slug),
    Route("learning", "admin", slug, FORM),
    Route("compare-models", "admin", slug, FORM),
    Route("current-model", "admin", slug, POST),
    Route("effort", "reviewer", slug),
    Route("effort", "admin", slug, POST),
    Route("api-steer", "annotator", slug, POST),
    Route("next-words", "annotator", slug, POST),
    Route("phrases", "annotator", slug),
]
