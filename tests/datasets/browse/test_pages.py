import io

import pytest
from PIL import Image as Picture

from datasets.core.progress import progress_by_split, total_progress
from datasets.edits.captions import revise_caption
from datasets.models import Assignment, Caption, Dataset
from datasets.snapshots.services import take_snapshot

pytestmark = pytest.mark.also_on_postgres


def test_the_demo_is_marked_and_drawn_once(demo, moco, admin, signed_in):
    assert moco("demo") == {"dataset": "demo", "images": 21}
    assert Dataset.objects.count() == 1
    assert "synthetic" in signed_in(admin).get("/").text


def test_progress_counts_what_a_snapshot_holds(dataset, add_image):
    add_image(*"abcdefg", split="train")
    add_image("a", "b", split="test")
    add_image("a", excluded=True)
    revise_caption(caption=Caption.objects.get(text="b", image__split="test"), user=None, status="deleted")
    splits = progress_by_split(dataset)
    counts = take_snapshot(dataset=dataset).counts
    assert {each.name: each.captions for each in splits} == {"train": 7, "test": 1}
    assert {name: each["captions"] for name, each in counts.items()} == {"train": 7, "test": 1}
    assert (total_progress(splits).left, total_progress(splits).percent) == (4, 60)


def test_the_api_pages_by_cursor_and_searches(demo, reviewer, signed_in):
    client, names = signed_in(reviewer), []
    url = "/api/v1/datasets/demo/images/?q=RIVER&page_size=2"
    while url:
        page = client.get(url).json()
        names += [image["name"] for image in page["results"]]
        url = page["next"]
    expected = demo.images.filter(captions__text__contains="river").distinct().order_by("id")
    assert names == [image.name for image in expected]
    assert len(names) > 2


def test_the_grid_moves_a_selection_or_a_whole_filter(demo, reviewer, signed_in):
    client, url = signed_in(reviewer), "/datasets/demo/images/bulk/"
    client.post(url, {"action": "move", "split": "val", "image": [demo.images.earliest("id").pk]})
    client.post(f"{url}?split=test", {"action": "move", "split": "val", "everything": "on"})
    assert {each.name: each.images for each in progress_by_split(demo)} == {
        "train": 11,
        "val": 7,
        "unassigned": 3,
    }
    mistyped = client.post(f"{url}?split=tset", {"action": "move", "split": "val", "everything": "on"})
    assert "not valid" in mistyped.text


def test_only_an_admin_assigns_images(demo, admin, reviewer, signed_in):
    url = "/datasets/demo/images/bulk/?captions=none"
    form = {"action": "assign", "people": ["annotator"], "everything": "on"}
    assert signed_in(reviewer).post(url, form).status_code == 403
    signed_in(admin).post(url, form)
    assert Assignment.objects.count() == 3


def test_raising_the_target_opens_slots(dataset, add_image, admin, signed_in):
    image = add_image(*"abcde")
    form = {"name": "Fields", "captions_per_image": 7, "claim_minutes": 5, "review_percent": 0}
    signed_in(admin).post(
        f"/datasets/{dataset.slug}/settings/",
        {**form, "queue_order": "imported", "min_words": 1, "max_words": 9},
    )
    image.refresh_from_db()
    assert image.free_slots == 2


def test_a_thumbnail_is_small_and_private(add_image, annotator, signed_in):
    response = signed_in(annotator).get(add_image().thumbnail_url)
    assert Picture.open(io.BytesIO(response.content)).size == (400, 300)
    assert "private" in response["Cache-Control"]


def test_a_picture_is_cached_only_at_an_address_with_a_version(add_image, annotator, signed_in):
    client, address = signed_in(annotator), add_image().thumbnail_url
    assert "max-age=86400" in client.get(address)["Cache-Control"]
    assert "max-age=0" in client.get(address.partition("?")[0])["Cache-Control"]
