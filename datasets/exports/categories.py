"""The ids of classes in exports: those that imports gave them, and the next free ones for the rest."""

from collections.abc import Iterable

from datasets.formats.records import Category
from datasets.models import Snapshot
from moco_common.english import class_key


def exported_categories(snapshot: Snapshot, class_names: Iterable[str]) -> list[Category]:
    """Return the imported classes and these, in the order of their ids. The first to have an id keeps it.

    Spellings of one class, such as `tornado` and `Tornado`, are one category, as on the Labels page.
    Only what was so when the snapshot was taken counts, so that it always gives the same files.
    """
    dataset = snapshot.dataset.origin
    undone = dataset.batches.filter(undone_at__lte=snapshot.created_at).values("job_id")
    lists = dataset.class_lists.filter(created_at__lte=snapshot.created_at).exclude(job_id__in=undone)
    by_id: dict[int, Category] = {}
    keys = set()
    for class_list in lists.order_by("id"):
        for category in map(Category._make, class_list.categories):
            if category.id not in by_id and class_key(category.name) not in keys:
                by_id[category.id] = category
                keys.add(class_key(category.name))
    first_free = max(by_id, default=0) + 1
    others: list[Category] = []
    for name in sorted(class_names):
        if class_key(name) not in keys:
            keys.add(class_key(name))
            others.append(Category(first_free + len(others), name))
    return [*sorted(by_id.values()), *others]
