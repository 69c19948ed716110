"""A page that was opened earlier acts on what it showed, and undoes nothing that came since."""

import re
from datetime import timedelta

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from django.utils import timezone

from captioning.learning.settings import change_learning
from captioning.models import Learning
from datasets.core.services import change_settings, create_dataset
from datasets.core.storage import read_image
from datasets.filtering.map_layout import as_points, save_layout
from datasets.filtering.selections import forget_old_pictures, pack_ids, unpack_ids
from datasets.models import Dataset, Selection
from moco_common.errors import MocoError
from tests.pages import fields_of


def test_all_n_acts_on_the_images_that_were_counted(dataset, add_image, reviewer_client):
    kept, changed, grid = add_image(split="val"), add_image(split="val"), f"/datasets/{dataset.slug}/images/"
    page = reviewer_client.get(f"{grid}?split=val")
    everything = re.search(r'name="everything" value="([^"]+)"', page.text)[1]
    add_image(split="val")
    dataset.images.filter(pk=changed.pk).update(split="train")
    reviewer_client.post(f"{grid}bulk/?split=val", {"action": "exclude", "everything": everything})
    assert set(dataset.images.filter(excluded=True)) == {kept, changed}


def test_packed_ids_come_back_and_other_text_is_refused():
    ids = [1, 2, 3, 70_000, 2**40]
    assert unpack_ids(pack_ids(ids[::-1])) == ids
    for text in ("é", "abcd", pack_ids(ids)[:-8]):
        with pytest.raises(MocoError, match="cannot be read"):
            unpack_ids(text)


def test_a_map_selection_outlives_a_redraw(dataset, add_image, reviewer_client, annotator, signed_in):
    images = [add_image() for _ in range(3)]
    chosen = {"images": f"{images[0].pk},{images[2].pk}"}
    address = reviewer_client.post(f"/datasets/{dataset.slug}/images/selection/", chosen).url
    save_layout(dataset=dataset, points=as_points([each.pk for each in images], np.eye(3)[:, :2]))
    assert signed_in(annotator).get(address).context["images"] == [images[0], images[2]]
    assert "no such selection" in reviewer_client.get(f"{address}0").text


def test_a_search_by_image_can_be_shared_for_a_month(
    demo, tiny_encoders, reviewer_client, annotator, signed_in
):
    wanted, colleague = demo.images.order_by("id")[7], signed_in(annotator)
    upload = SimpleUploadedFile("mine.jpg", read_image(wanted.sha256))
    address = reviewer_client.post("/datasets/demo/images/", {"picture": upload}).url
    forget_old_pictures()
    page = colleague.get(address)
    assert page.context["images"][0] == wanted
    assert address.endswith(fields_of(page)["picture"][0])

    Selection.objects.update(created_at=timezone.now() - timedelta(days=31))
    forget_old_pictures()
    assert "no longer kept" in colleague.get(address).text


def test_an_old_settings_page_changes_only_what_was_edited_on_it(
    dataset, admin, reviewer, annotator, colleague, outsider, signed_in
):
    change_settings(dataset=dataset, guidelines="One.\nTwo.")
    client, url = signed_in(admin), f"/datasets/{dataset.slug}/settings/"
    form = fields_of(client.get(url))
    later = {"captions_per_image": 2, "blur_images": True, "check_spelling": False, "guidelines": "Three."}
    change_settings(dataset=dataset, members=[reviewer, annotator, outsider], blind_splits=["val"], **later)

    form |= {"name": "Meadows", "members": [reviewer.pk, annotator.pk], "min_words": 99}
    refused = client.post(url, form)
    assert "cannot be more" in refused.text
    client.post(url, fields_of(refused) | {"min_words": 2})
    assert set(dataset.members.all()) == {reviewer, annotator, outsider}
    expected = later | {"name": "Meadows", "min_words": 2, "blind_splits": ["val"]}
    assert Dataset.objects.values(*expected).get() == expected

    form = fields_of(client.get(url))
    dataset.members.add(colleague)
    client.post(url, form | {"members": [reviewer.pk], "blur_images": []})
    assert set(dataset.members.all()) == {reviewer, colleague}
    assert not Dataset.objects.get().blur_images


def test_an_old_person_page_keeps_the_datasets_given_since(dataset, admin, annotator, signed_in):
    client, url = signed_in(admin), f"/people/{annotator.pk}/"
    form = fields_of(client.get(url))
    create_dataset(name="Later").members.add(annotator)
    client.post(url, form | {"role": "reviewer"})
    annotator.refresh_from_db()
    assert (annotator.role, annotator.datasets.count()) == ("reviewer", 2)


def test_an_old_suggestions_page_keeps_what_was_set_since(dataset, admin, signed_in):
    client, url = signed_in(admin), reverse("learning", args=[dataset.slug])
    form = fields_of(client.get(url))
    endpoint = {"endpoint_url": "http://localhost:11434/v1", "endpoint_model": "a", "endpoint_key": "s3cret"}
    change_learning(dataset=dataset, **endpoint)
    client.post(url, form | {"endpoint_per_minute": 7})
    assert Learning.objects.values("endpoint_per_minute", *endpoint).get() == endpoint | {
        "endpoint_per_minute": 7
    }
    assert "s3cret" not in client.get(url).text
