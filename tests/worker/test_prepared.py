from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from datasets.models import Image
from worker.db.prepared import Prepared

pytestmark = pytest.mark.also_on_postgres


def test_a_prepared_query_is_built_once_and_gives_the_querysets_rows(add_image, dataset):
    first, second = add_image(name="50% of it's.jpg", metadata={"a": [1]}), add_image(excluded=True)
    built = []

    def images(excluded, name, before):
        built.append(excluded)
        rows = Image.objects.filter(excluded=excluded, name=name, created_at__lt=before)
        return rows.annotate(slug=F("dataset__slug"))

    prepared, soon = Prepared(images), timezone.now() + timedelta(days=1)
    (found,) = prepared(False, name=first.name, before=soon)
    assert (found, found.metadata, found.created_at) == (first, {"a": [1]}, first.created_at)
    assert (found.excluded is False, found.slug) == (True, dataset.slug)
    assert prepared(False, name=first.name, before=first.created_at) == []
    assert prepared.first(False, name=second.name, before=soon) is None
    assert prepared.first(True, name=second.name, before=soon) == second
    assert built == [False, True]
