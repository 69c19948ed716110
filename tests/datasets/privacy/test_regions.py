import base64
import json

import numpy as np
import pytest
from django.urls import reverse
from PIL import Image as Picture

from captioning import http
from captioning.models import Learning
from datasets.core.storage import read_image
from datasets.models import Activity, Label
from moco_common.images import load_image
from moco_common.redaction import hidden_in_rendition
from tests.datasets.privacy.planted import BOX, geotiff, has_pattern, photo, saved

pytestmark = pytest.mark.also_on_postgres


@pytest.fixture
def image(dataset, load):
    load({"a.jpg": photo("JPEG")}, into=dataset.slug)
    return dataset.images.get()


@pytest.fixture
def hide(reviewer_client):
    def put(image, boxes, status=200, **others):
        url = reverse("api-redactions", args=[image.pk])
        reply = reviewer_client.put(url, {"boxes": boxes, **others}, "application/json")
        assert reply.status_code == status, reply.text
        image.refresh_from_db()
        return reply.json()

    return put


def sees_pattern(client, image):
    urls = [*map(image.rendition_url, ("thumb", "view", "full")), reverse("api-image-file", args=[image.pk])]
    return {bool(has_pattern(load_image(client.get(url).content))) for url in urls}


def test_annotators_lose_sight_of_a_region_until_it_is_undone(
    image, hide, annotator, signed_in, reviewer_client
):
    client = signed_in(annotator)
    address = image.view_url
    assert sees_pattern(client, image) == {True}
    assert hide(image, [BOX]) == hide(image, [BOX]) == {"boxes": [BOX]}
    assert sees_pattern(client, image) == {False} and sees_pattern(reviewer_client, image) == {True}
    assert address != image.view_url == client.get(reverse("api-image", args=[image.pk])).json()["url"]
    assert read_image(image.sha256) == photo("JPEG") and not Label.objects.exists()
    reviewer_client.post(reverse("activity-undo", args=[Activity.objects.get().pk]))
    assert sees_pattern(client, image) == {True}


def test_the_sliders_of_a_deep_image_do_not_bring_it_back(dataset, load, hide, annotator, signed_in):
    load({"geo.tif": geotiff()}, into=dataset.slug)
    hide(image := dataset.images.get(), [BOX])
    assert not has_pattern(
        load_image(signed_in(annotator).get(f"{image.view_url}&brightness=1.2&contrast=2").content)
    )


def test_shrinking_spreads_nothing_of_a_region_beyond_its_fill():
    def thumbnail(colour):
        picture = Picture.new("RGB", (1000, 1000), "grey")
        picture.paste(colour, (301, 301, 599, 599))
        small = saved(load_image(saved(picture, "PNG"), max_side=400), "JPEG", quality=100, subsampling=0)
        return np.asarray(
            load_image(hidden_in_rendition(small, [(0.301, 0.301, 0.599, 0.599)], max_side=400)), int
        )

    assert np.abs(thumbnail("white") - thumbnail("black")).max() <= 6


def test_an_identical_file_is_hidden_too_even_if_it_comes_later(
    image, dataset, load, hide, annotator, signed_in
):
    hide(image, [BOX])
    load({"later.jpg": photo("JPEG")}, into=dataset.slug)
    twin = dataset.images.get(name="later.jpg")
    assert sees_pattern(signed_in(annotator), twin) == {False}
    hide(twin, [], previous=[BOX])
    assert sees_pattern(signed_in(annotator), image) == {True}


def test_an_endpoint_is_sent_the_filled_picture(image, dataset, hide, moco, monkeypatch):
    sent = []

    def answer(job, method, url, **request):
        address = request["json"]["messages"][0]["content"][1]["image_url"]["url"]
        sent.append(load_image(base64.b64decode(address.partition(",")[2])))
        return 200, json.dumps({"choices": [{"message": {"content": "A grey wall with a sign."}}]}).encode()

    monkeypatch.setattr(http, "send", answer)
    Learning.objects.update_or_create(dataset=dataset, defaults={"endpoint_url": "http://127.0.0.1/v1"})
    hide(image, [BOX])
    moco("precaption", dataset.slug, "--model=endpoint")
    assert [(picture.size, has_pattern(picture)) for picture in sent] == [((96, 64), False)]


def test_a_wrong_or_outdated_box_is_refused(image, hide):
    for box, cause in [
        ([9, 9, 5, 20], "no area"),
        ([0.1, 0.1, 0.5, 0.5], "Give pixels"),
        ([96, 0, 99, 9], "outside"),
    ]:
        assert cause in hide(image, [box], 400)["detail"]
    assert hide(image, [[-5, 8, 200, 32]]) == {"boxes": [[0, 8, 96, 32]]}
    assert "Someone else" in hide(image, [BOX], 409, previous=[])["detail"]


def test_images_are_marked_and_filtered_as_checked(image, add_image, hide, bulk, grid, reviewer_client):
    second = add_image()
    third = add_image()
    hide(third, [BOX])
    following = reviewer_client.post(reverse("image-privacy", args=[image.pk])).url
    assert following == reverse("image-privacy", args=[second.pk])
    assert "Hidden regions" in reviewer_client.get(following).text
    bulk(third, action="mark_checked")
    found = {state: grid(privacy=state) for state in ("checked", "unchecked", "hidden")}
    assert found == {"checked": [image, third], "unchecked": [second], "hidden": [third]}
    reviewer_client.post(reverse("activity-undo", args=[Activity.objects.latest("id").pk]))
    assert grid(privacy="checked") == [image]
