import pytest
from django.urls import reverse

from datasets.models import Image


@pytest.fixture
def client(signed_in, admin):
    return signed_in(admin)


def test_the_split_form_names_what_is_wrong(client, dataset, add_image):
    add_image()
    url, form = reverse("splits", args=[dataset.slug]), {"unit": "counts", "train": 0, "val": 0, "seed": 0}
    assert "only 1 image" in client.post(url, form | {"test": 2}).text
    assert "must be whole" in client.post(url, form | {"test": 0.5}).text
    client.post(url, form | {"test": 1})
    assert Image.objects.get().split == "test"
