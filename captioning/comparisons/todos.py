from collections.abc import Iterator

from django.template.defaultfilters import pluralize

from captioning.comparisons.selectors import waiting_pairs
from datasets.core.navigation import Todo, link, todo_source
from datasets.models import Dataset, User


@todo_source(order=30)
def pairs_to_judge(dataset: Dataset, user: User) -> Iterator[Todo]:
    if dataset.comparisons.filter(is_open=True).exists() and (count := waiting_pairs(dataset, user).count()):
        text = (
            f"{count:,} pair{pluralize(count)} of captions wait{pluralize(count, 's,')} for your judgement."
        )
        yield Todo(text, "Judge", link("judge", dataset), count)
