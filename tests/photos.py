"""Images with cached vectors, and the grid that shows them, for tests of curation, search and the audit."""

import zlib

import numpy as np
import pytest

from captioning.embeddings import services as embeddings
from captioning.ml.encoders.names import DINOV2
from captioning.ml.encoders.vectors import l2_normalize
from captioning.search import index
from datasets.core.storage import store_image
from datasets.models import Vector
from tests.pictures import jpeg, landscape


def bags_of_words(texts, encoder=None, size=64):
    vectors = np.zeros((len(texts), size), np.float32)
    for row, text in zip(vectors, texts, strict=True):
        for word in text.lower().strip(".").split():
            row += np.random.default_rng(zlib.crc32(word.encode())).normal(size=size)
    return l2_normalize(vectors)


@pytest.fixture
def add_photo(add_image, monkeypatch):
    """An image whose vector is already cached, and gives away what it `shows`. No model is loaded."""
    monkeypatch.setattr(embeddings, "encode_texts", bags_of_words)
    monkeypatch.setattr(index, "encode_texts", bags_of_words)
    index._indexes.clear()
    chance = np.random.default_rng(0)

    def add(*captions, picture=None, shows=None, **fields):
        picture = picture or landscape(int(chance.integers(1000, 10**9)))
        image = add_image(*captions, sha256=store_image(jpeg(picture)), **fields)
        image.width, image.height = picture.size
        image.save()
        noise = l2_normalize(chance.normal(size=64))
        vector = bags_of_words([shows])[0] + 0.2 * noise if shows else noise
        data = vector.astype(np.float16).tobytes()
        Vector.objects.get_or_create(encoder=DINOV2, sha256=image.sha256, defaults={"data": data})
        return image

    return add


@pytest.fixture
def reviewer_client(reviewer, signed_in):
    return signed_in(reviewer)


@pytest.fixture
def grid(dataset, reviewer_client):
    """The images on the first page of the grid, for some filters or for a link."""

    def images(link=f"/datasets/{dataset.slug}/images/", **filters):
        return reviewer_client.get(link, filters).context["images"]

    return images


@pytest.fixture
def bulk(dataset, reviewer_client):
    """Posts the grid's form for the given images, or else for all that `query` finds."""

    def post(*images, query="", **form):
        selection = {"image": [image.pk for image in images]} if images else {"everything": "on"}
        return reviewer_client.post(
            f"/datasets/{dataset.slug}/images/bulk/?{query}", selection | form, follow=True
        )

    return post
