import pytest

from datasets.core.storage import read_image
from datasets.discussion.services import add_comment
from datasets.edits.captions import revise_caption
from datasets.filtering.filters import filtered_images
from datasets.guidelines.services import add_example
from datasets.importing.batches import batch_progress
from datasets.models import Attribute, Batch, Caption, Dataset, Image, Label
from datasets.snapshots.services import take_snapshot
from moco_common.errors import MocoError
from tests.datasets.files import captions_in, messages, splits_in
from worker.models import Job
from worker.runner import run_job

pytestmark = pytest.mark.also_on_postgres

FLIGHTS = "file_name,caption,flight\n" + "".join(f"{n}.jpg,A field,{n // 2}\n" for n in range(6))


@pytest.fixture
def undo(admin, signed_in):
    def run(name):
        signed_in(admin).post(f"/datasets/d/batches/{Batch.objects.get(name=name).pk}/undo/")
        run_job((job := Job.objects.filter(kind="undo-batch").first()).pk)
        job.refresh_from_db()
        assert not job.error, job.log
        return job.result

    return run


def labels():
    return list(Label.objects.order_by("id").values_list("name", flat=True))


def test_batches_tags_and_metadata_filter_and_group(load, moco):
    load({f"{n}.jpg": n for n in range(6)} | {"a.csv": FLIGHTS}, "--tag", "wet", "--batch", "Week 1")
    load({"x.jpg": 9}, "--tag", "dry")
    dataset, week = Dataset.objects.get(), Batch.objects.get(name="Week 1")
    found = [
        filtered_images(dataset, each).count()
        for each in ({"tag": "dry"}, {"metadata": "flight=1"}, {"batch": week.pk})
    ]
    assert found == [1, 2, 6] and [row["images"] for row in batch_progress(dataset)] == [1, 6]
    moco("split", "d", "--counts", "2,2,2", "--group-by", "flight")
    assert all(splits_in("d")[f"{n}.jpg"] == splits_in("d")[f"{n + 1}.jpg"] for n in (0, 2, 4))
    assert (
        "names are: flight, tag"
        in moco("split", "d", "--ratios", "1,1,1", "--group-by", "x", status=1)["error"]
    )
    assert "replace another: 1" in load({"b.csv": "file_name,flight\n0.jpg,9"})["notes"][0]


def test_undoing_a_batch_spares_what_was_worked_on(load, undo, admin):
    load({"old.jpg": 1, "old.txt": "Was here"})
    texts = "image,caption\nold.jpg,Added\na.jpg,Untouched\nb.jpg,Edited\nlater.jpg,Waits"
    load({"a.jpg": 2, "b.jpg": 3, "a.csv": texts}, "--batch", "wrong", "--tag", "x")
    gone = Image.objects.get(name="a.jpg").sha256
    revise_caption(caption=Caption.objects.get(text="Edited"), user=admin, text="By a person")
    assert undo("wrong").items() >= {"images_removed": 1, "images_kept": 1, "captions_removed": 1}.items()
    assert captions_in("d") == {"old.jpg": ["Was here"], "b.jpg": ["By a person"]}
    assert (Attribute.objects.count(), Dataset.objects.get().waiting.count()) == (1, 0)
    with pytest.raises(MocoError, match="missing"):
        read_image(gone)


def test_undoing_a_batch_spares_threads_and_the_examples_of_the_guidelines(load, undo, admin):
    load({"a.jpg": 1, "b.jpg": 2, "c.jpg": 3}, "--batch", "wrong")
    add_comment(image=Image.objects.get(name="a.jpg"), user=admin, text="Is this a road?")
    add_example(image=Image.objects.get(name="b.jpg"), good="A red car.")
    undo("wrong")
    assert set(Image.objects.values_list("name", flat=True)) == {"a.jpg", "b.jpg"}


def test_an_undone_image_that_a_snapshot_holds_keeps_its_file(load, undo, moco, tmp_path):
    load({"a.jpg": 1, "a.txt": "One"}, "--batch", "frozen")
    take_snapshot(dataset=Dataset.objects.get())
    assert undo("frozen")["images_excluded"] == 1
    assert moco("export", "d", tmp_path / "out", "--snapshot", 1, "--with-images")["splits"]
    assert "excluded, and stay so" in load({"a.jpg": 1})["notes"][0]


def test_undoing_a_batch_keeps_the_metadata_of_later_ones(load, undo):
    load({"old.jpg": 1})
    load({"a.jpg": 2, "a.csv": "file_name,flight\nold.jpg,1"}, "--batch", "first")
    load({"b.csv": "file_name,flight\nold.jpg,2\na.jpg,3"})
    undo("first")
    assert dict(Attribute.objects.values_list("image__name", "value")) == {"old.jpg": "2", "a.jpg": "3"}


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        ("car van", [("car", 1), ("van", 2)]),
        ("car bus", [("car", 1), ("bus", 2)]),
        ("van", [("van", 2)]),
        ("car van bus", [("car", 1), ("van", 2), ("bus", None)]),
    ],
)
def test_replacing_from_a_table_of_classes_keeps_the_boxes(load, moco, classes, expected):
    load({"a.jpg": 1, "a.csv": "file,class,xmin,ymin,xmax,ymax\na.jpg,car,1,1,9,9\na.jpg,van,2,2,9,9"})
    moco("convert-labels", "d")
    load({"b.csv": "file,class" + "".join(f"\na.jpg,{name}" for name in classes.split())}, "--replace-labels")
    assert list(Label.objects.order_by("id").values_list("name", "xmin")) == expected
    assert ("bus" in Caption.objects.get().text) == ("bus" in classes)


def test_a_corrected_class_is_a_conflict_unless_it_replaces(load, moco, undo):
    first, corrected = (
        {"a.jpg": 1, "a.csv": "file,class\na.jpg,EF2000"},
        {"b.csv": "file,class\na.jpg,Tornado"},
    )
    load(first)
    moco("convert-labels", "d")
    assert "--replace-labels" in messages(load(corrected, "--dry-run"))
    assert load(corrected, "--replace-labels", "--batch", "fix")["labels_replaced"] == 1
    assert captions_in("d") == {"a.jpg": ["This image includes a Panavia Tornado aircraft."]}
    assert load(first)["labels_added"] == 0 and labels() == ["Tornado"]
    undo("fix")
    assert labels() == ["EF2000"] and "Typhoon" in Caption.objects.get().text


def test_awaited_images_are_listed_and_cleared(load, admin, signed_in):
    load({"a.jpg": 1, "a.csv": "image,caption\nlater.jpg,Waits"})
    page = (client := signed_in(admin)).get("/datasets/d/import/")
    assert b"later.jpg" in page.content
    load({"b.csv": "image,caption\nunseen.jpg,Came since"})
    client.post("/datasets/d/import/waiting/clear/", {"last": page.context["last_waiting"]})
    assert "unseen.jpg" in Dataset.objects.get().waiting.get().entry
