from uuid import uuid4

import pytest
from django.core.files.base import ContentFile

from datasets.activity.jobs import undo as undo_change
from datasets.bulk.jobs import run_bulk_action
from datasets.comments.services import add_comment
from datasets.core.storage import read_image
from datasets.edits.captions import revise_caption
from datasets.exports.ids import OWN_IDS_FROM
from datasets.filtering.filters import filtered_images
from datasets.guidelines.services import add_example
from datasets.imports import undoing
from datasets.imports.batches import batch_progress
from datasets.imports.jobs import start_batch_undo, start_import
from datasets.imports.options import ImportParams, Options
from datasets.imports.services import receive_files
from datasets.imports.writer import Writer
from datasets.models import Attribute, Batch, Caption, Dataset, Image, Label, Suggestion
from datasets.snapshots.services import take_snapshot
from moco_common.errors import MocoError
from moco_site import doctor
from tests.api.test_routes import Api
from tests.datasets.files import captions_in, messages, picture, splits_in
from worker.models import Job
from worker.runner import run_job
from worker.services import retry_job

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
    assert undo("wrong").items() >= {"images_removed": 1, "images_kept": 1, "captions_removed": 2}.items()
    assert captions_in("d") == {"old.jpg": ["Was here"], "b.jpg": ["By a person"]}
    assert (Attribute.objects.count(), Dataset.objects.get().waiting.count()) == (0, 0)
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
    load({"a.jpg": 1, "a.txt": "Corrected"})
    assert list(Caption.objects.values_list("image__name", "image__excluded", "text")) == [
        ("a.jpg", False, "Corrected")
    ]


def test_undoing_a_batch_keeps_the_metadata_of_later_ones(load, undo):
    load({"old.jpg": 1})
    load({"a.jpg": 2, "a.csv": "file_name,flight\nold.jpg,1"}, "--batch", "first")
    load({"b.csv": "file_name,flight\nold.jpg,2\na.jpg,3"})
    undo("first")
    assert dict(Attribute.objects.values_list("image__name", "value")) == {"old.jpg": "2"}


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


def bulk(user, action, **options):
    dataset = Dataset.objects.get(slug="d")
    ids = list(dataset.images.values_list("id", flat=True))
    return run_bulk_action(dataset=dataset, user=user, action=action, options=options, image_ids=ids)


def test_captions_that_waited_wait_again_and_belong_to_their_own_batch(load, undo):
    load({"a.csv": "image,caption\na.jpg,Waited"}, "--batch", "captions")
    load({"a.jpg": 1}, "--batch", "wrong images")
    assert (
        undo("wrong images").items()
        >= {"images_removed": 1, "captions_removed": 0, "entries_waiting": 1}.items()
    )
    load({"a.jpg": 2})
    assert captions_in("d") == {"a.jpg": ["Waited"]}
    undo("captions")
    assert captions_in("d") == {"a.jpg": []}


def test_what_a_later_version_also_lists_stays(load, undo):
    load(
        {"a.jpg": 1, "b.jpg": 2, "a.csv": "image,caption\na.jpg,Right\na.jpg,Wrong\nb.jpg,Gone"},
        "--batch",
        "v1",
    )
    load({"a.jpg": 1, "a.csv": "image,caption\na.jpg,Right"}, "--batch", "v2")
    assert undo("v1").items() >= {"images_removed": 1, "images_shared": 1, "captions_removed": 2}.items()
    assert captions_in("d") == {"a.jpg": ["Right"]}
    undo("v2")
    assert captions_in("d") == {}


@pytest.mark.parametrize("is_undone", [False, True])
def test_an_edit_of_labels_or_tags_keeps_only_what_the_person_did(load, undo, admin, is_undone):
    load({"a.jpg": 1})
    load({"a.csv": "file,class\na.jpg,car\na.jpg,van"}, "--batch", "wrong", "--tag", "wet")
    edits = [bulk(admin, "merge_class", old_class="van", class_name="bus"), bulk(admin, "tag", tag="mine")]
    for activity in edits if is_undone else ():
        undo_change(activity=activity, user=admin)
    undo("wrong")
    tags = list(Attribute.objects.values_list("value", flat=True))
    assert (labels(), tags) == (([], []) if is_undone else (["bus"], ["mine"]))


def test_conversions_and_undone_edits_are_no_work_and_the_target_comes_back(load, undo, moco, admin):
    load({"a.jpg": 1, "a.csv": "file,class\na.jpg,car"}, "--batch", "labels")
    dataset = Dataset.objects.get()
    moco("convert-labels", "d")
    Api(admin)("PUT", "datasets/d/labels/wording/", template="we see {labels}")
    assert moco("convert-labels", "d")["captions_updated"] == dataset.captions_per_image == 1
    undo_change(activity=bulk(admin, "tidy"), user=admin)
    assert undo("labels")["images_removed"] == 1
    assert Dataset.objects.get().captions_per_image == 5


def test_splits_values_and_suggestions_go_back(load, undo):
    load({"a.jpg": 1, "a.csv": "file_name,flight\na.jpg,1"})
    results = [{"image_id": OWN_IDS_FROM + Image.objects.get().pk, "caption": "A guess"}]
    load({"b.csv": "file_name,flight,split\na.jpg,2,val", "results.json": results}, "--batch", "wrong")
    assert (splits_in("d"), Suggestion.objects.count()) == ({"a.jpg": "val"}, 1)
    undo("wrong")
    assert (splits_in("d"), Suggestion.objects.count()) == ({"a.jpg": "unassigned"}, 0)
    assert Attribute.objects.get().value == "1"


def test_a_batch_of_an_earlier_release_is_undone_by_the_ids_on_its_rows(load, undo):
    load({"a.jpg": 1})
    load({"b.jpg": 2, "a.csv": "file,class\na.jpg,car"}, "--batch", "old", "--tag", "wet")
    batch = Batch.objects.get(name="old")
    batch.supplies.all().delete()
    Label.objects.update(batch_id=batch.pk)
    Attribute.objects.update(batch_id=batch.pk)
    undo("old")
    assert (captions_in("d"), labels(), Attribute.objects.count()) == ({"a.jpg": []}, [], 0)


def test_a_stopped_undo_is_reported_and_leaves_no_file_once_it_is_run_again(
    load, admin, monkeypatch, settings, tmp_path
):
    def die(hashes):
        raise MocoError("Killed.")

    settings.MEDIA_ROOT = tmp_path / "files"
    load({"a.jpg": 1, "b.jpg": 2})
    with monkeypatch.context() as patch:
        patch.setattr(undoing, "delete_unused_files", die)
        job = start_batch_undo(batch=Batch.objects.get(), user=admin)
    with pytest.raises(doctor.CheckWarning, match="no image uses: 2"):
        doctor._files()
    retry_job(job=job)
    job.refresh_from_db()
    assert job.result["images_removed"] == 2
    assert doctor._files().startswith("all in order (images: 0")


def test_a_resumed_import_reports_all_that_it_added(load, monkeypatch):
    write = Writer.write

    def stop_at_the_second(writer, items):
        if Image.objects.exists():
            raise MocoError("Killed.")
        write(writer, items)

    with monkeypatch.context() as patch:
        patch.setattr("datasets.imports.importer.BATCH_IMAGES", 1)
        patch.setattr(Writer, "write", stop_at_the_second)
        load({"a.jpg": 1, "a.txt": "One", "b.jpg": 2, "b.txt": "Two"}, status=1)
    retry_job(job=Job.objects.get())
    counts = {"images_added": 2, "captions_added": 2, "images_known": 0, "captions_known": 0}
    assert Job.objects.get().result.items() >= counts.items()


@pytest.mark.parametrize(
    ("names", "batch_name"),
    [(["week 1/a.jpg", "week 1/b.jpg"], "week 1"), (["a.jpg", "b.jpg"], "a.jpg and 1 more")],
)
def test_a_browsers_batch_is_named_after_what_was_sent(dataset, names, batch_name):
    upload = uuid4()
    files = [(name, ContentFile(picture(number))) for number, name in enumerate(names)]
    receive_files(dataset=dataset, upload=upload, files=files)
    start_import(slug=dataset.slug, params=ImportParams(Options(), upload=str(upload)))
    assert Batch.objects.get().name == batch_name
