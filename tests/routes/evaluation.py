from captioning.models import Evaluation
from tests.routes import FORM, POST, Route, slug


def evaluation(world):
    return [Evaluation.objects.create(dataset=world.dataset, split="test", label="Retrieval").pk]


ROUTES = [
    Route("leaderboard", "admin", slug, FORM),
    Route("compare", "admin", slug),
    Route("evaluation", "admin", evaluation),
    Route("evaluation-delete", "admin", evaluation, POST),
]
