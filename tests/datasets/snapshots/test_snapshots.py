import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from datasets.edits.captions import revise_caption
from datasets.models import Caption, Dataset, Image
from datasets.snapshots import services as snapshots
from datasets.snapshots.changes import changes
from datasets.snapshots.services import read_snapshot, take_snapshot

pytestmark = pytest.mark.also_on_postgres


@pytest.fixture
def client(signed_in, admin):
    return signed_in(admin)


def test_a_snapshot_stays_as_it_was_and_an_equal_one_is_reused(dataset, add_image):
    caption = add_image("Before.").captions.get()
    first = take_snapshot(dataset=dataset)
    assert take_snapshot(dataset=dataset) == first
    revise_caption(caption=caption, user=None, text="After.")
    assert take_snapshot(dataset=dataset).number == 2
    assert [each.text for image in read_snapshot(first) for each in image.captions] == ["Before."]


def test_a_snapshot_reads_no_captions_of_other_datasets(dataset, add_image):
    add_image("Ours.")
    add_image("Theirs.", dataset=Dataset.objects.create(slug="other"))
    add_image("Ours too.")
    with CaptureQueriesContext(connection) as queries:
        list(snapshots.current_images(dataset))
    with connection.cursor() as cursor:
        cursor.execute(next(each["sql"] for each in queries if "datasets_caption" in each["sql"]))
        assert len(cursor.fetchall()) == 2


@pytest.mark.also_on_postgres
def test_a_diff_names_every_change(client, dataset, add_image):
    kept, gone = add_image("Typo", "Wrong", "Good"), add_image()
    client.post(reverse("snapshots", args=[dataset.slug]), {"name": "Before"})
    for text, change in [
        ("Typo", {"text": "Fixed"}),
        ("Wrong", {"status": "deleted"}),
        ("Good", {"status": "approved"}),
    ]:
        revise_caption(caption=Caption.objects.get(text=text), user=None, **change)
    Image.objects.filter(pk=kept.pk).update(split="test")
    Image.objects.filter(pk=gone.pk).update(excluded=True)
    add_image("New")
    found = changes(dataset.snapshots.get(name="Before"), take_snapshot(dataset=dataset))
    assert [(each.kind, each.before, each.after) for each in found] == [
        ("image moved", "unassigned", "test"),
        ("caption edited", "Typo", "Fixed"),
        ("status changed", "submitted", "approved: Good"),
        ("caption removed", "Wrong", ""),
        ("image removed", "unassigned", ""),
        ("image added", "", "unassigned"),
        ("caption added", "", "New"),
    ]
    assert "Fixed" in client.get(reverse("snapshot-diff", args=[dataset.slug]), {"old": 1, "new": 2}).text


def test_a_diff_says_what_moved_and_can_be_downloaded(client, dataset, add_image):
    image = add_image()
    image.labels.create(name="Tornado", xmin=1, ymin=2, xmax=30, ymax=40)
    moved = image.labels.create(name="Tornado", xmin=50, ymin=60, xmax=70, ymax=80.5)
    image.attributes.create(name="flight", value="7")
    take_snapshot(dataset=dataset)
    image.labels.filter(pk=moved.pk).update(xmin=55)
    image.attributes.create(name="lat", value="52.52")
    take_snapshot(dataset=dataset)
    query = {"old": 1, "new": 2, "download": "csv"}
    assert client.get(reverse("snapshot-diff", args=[dataset.slug]), query).text.splitlines()[1:] == [
        '1.jpg,labels changed,"Tornado at [50, 60, 70, 80.5]","Tornado at [55, 60, 70, 80.5]"',
        "1.jpg,metadata changed,,lat: (a position)",
    ]
