from datasets.core.navigation import Todo, link, step
from datasets.core.progress import Progress
from datasets.models import Dataset


@step(order=50)
def evaluate(dataset: Dataset, splits: list[Progress]) -> Todo | None:
    if dataset.evaluations.exclude(references_hash="").exists():
        return None
    return Todo("See how well a model captions the test split.", "Evaluate", link("leaderboard", dataset))
