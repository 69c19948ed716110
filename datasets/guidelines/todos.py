from collections.abc import Iterator

from datasets.core.navigation import Todo, link, todo_source
from datasets.guidelines.selectors import guidelines_for
from datasets.models import Dataset, User


@todo_source(order=20)
def changed_guidelines(dataset: Dataset, user: User) -> Iterator[Todo]:
    guidelines = guidelines_for(dataset, user)
    if guidelines.reading and guidelines.is_unread:
        yield Todo("The guidelines have changed.", "See what changed", link("guidelines", dataset), 1)
