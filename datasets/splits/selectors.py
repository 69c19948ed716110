from collections import Counter, defaultdict

from django.db.models import Count

from datasets.models import Dataset, Label

CLASSES_SHOWN = 200


def class_counts(dataset: Dataset, splits: list[str]) -> list[tuple[str, list[int]]]:
    """Return the most common classes, each with its number of images in each of `splits`."""
    labels = Label.objects.filter(image__dataset=dataset, image__excluded=False).order_by()
    found: dict[str, Counter[str]] = defaultdict(Counter)
    for name, split, images in labels.values_list("name", "image__split").annotate(
        Count("image", distinct=True)
    ):
        found[name][split] = images
    top = sorted(found, key=lambda name: (-found[name].total(), name))[:CLASSES_SHOWN]
    return [(name, [found[name][split] for split in splits]) for name in top]
