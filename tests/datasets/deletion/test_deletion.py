"""Deleting and purging, on a folder and on S3, beside the jobs that store files."""

import hashlib
import io
import threading
import zipfile

import pytest
from django.core.files.storage import default_storage
from django.db import connection

from captioning.ml.methods.vocabulary import WordVocabulary
from captioning.models import TrainedModel
from captioning.training.services.models import delete_model
from datasets.claims.services.claims import claim_next
from datasets.core import storage
from datasets.core.storage import original_name, read_image, read_rendition
from datasets.deletion.jobs import start_deletion
from datasets.deletion.services import purge_image
from datasets.exports.jobs import start_export
from datasets.exports.options import ExportParams, Options
from datasets.imports.importer import Importer
from datasets.models import Caption, Dataset, Image, Vector
from datasets.snapshots import services as snapshots
from moco_site.backups import stored_files
from tests.datasets.files import write
from worker.context import JobContext
from worker.models import Job

pytestmark = pytest.mark.also_on_postgres


@pytest.fixture(params=["folder", "s3"])
def files(request, settings, monkeypatch, tmp_path):
    """Empty storage of each kind."""
    settings.MEDIA_ROOT = tmp_path / "files"
    if request.param == "s3":
        s3 = request.getfixturevalue("s3")
        for name, value in s3.items():
            monkeypatch.setenv(name, value)
        bucket = {
            "BACKEND": "storages.backends.s3.S3Storage",
            "OPTIONS": {"bucket_name": s3["MOCO_FILES"].split("/")[2]},
        }
        settings.STORAGES = settings.STORAGES | {"default": bucket}


@pytest.fixture
def photos(tmp_path):
    write(tmp_path / "photos", {f"{number}.jpg": number for number in range(3)})
    return tmp_path / "photos"


@pytest.fixture
def remove(admin):
    def run(how, slug):
        dataset = Dataset.objects.get(slug=slug)
        if how == "delete":
            start_deletion(dataset=dataset, confirmation=slug, user=admin)
        else:
            for image in dataset.images.all():
                purge_image(image=image)

    return run


def before(monkeypatch, owner, name, action):
    """Runs `action` ahead of the next call of a function."""
    original = getattr(owner, name)

    def once(*args, **kwargs):
        monkeypatch.setattr(owner, name, original)
        action()
        return original(*args, **kwargs)

    monkeypatch.setattr(owner, name, once)


def beside(action):
    """Starts `action` on its own connection, and gives it time to finish unless a lock holds it up."""

    def run():
        try:
            action()
        finally:
            connection.close()

    (thread := threading.Thread(target=run)).start()
    thread.join(0.7)
    return thread


@pytest.mark.parametrize("how", ["delete", "purge"])
def test_an_import_stores_again_what_was_removed_before_it_wrote_its_rows(
    files, how, photos, moco, remove, monkeypatch
):
    moco("import", "old", photos)
    before(monkeypatch, Importer, "_write", lambda: remove(how, "old"))
    moco("import", "new", photos)
    assert [bool(read_image(image.sha256)) for image in Image.objects.all()] == [True] * 3


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("how", ["delete", "purge"])
def test_a_removal_waits_for_an_import_that_is_writing_its_rows(
    files, how, photos, moco, remove, monkeypatch
):
    moco("import", "old", photos)
    Dataset.objects.create(slug="new")
    threads = []

    def remove_before_the_transaction():
        before(monkeypatch, JobContext, "writing", lambda: threads.append(beside(lambda: remove(how, "old"))))

    before(monkeypatch, Importer, "_write", remove_before_the_transaction)
    moco("import", "new", photos)
    threads[0].join()
    assert [bool(read_image(image.sha256)) for image in Image.objects.all()] == [True] * 3


def test_a_cancelled_import_leaves_no_files(files, photos, moco, monkeypatch):
    report = JobContext.progress

    def cancel_at_the_last_image(job, done, total, stage=""):
        if (stage, done) == ("Importing", 2):
            Job.objects.update(cancel_requested=True)
            job.check_cancelled()
        report(job, done, total, stage)

    monkeypatch.setattr(JobContext, "progress", cancel_at_the_last_image)
    moco("import", "new", photos, status=1)
    assert list(stored_files()) == []


def test_deleting_waits_for_the_datasets_running_job(dataset, add_image, remove, monkeypatch):
    add_image()
    job = Job.objects.create(kind="train", scope=dataset.slug, status="running")
    seen = []

    def stop(*_):
        seen.append((Job.objects.get(pk=job.pk).cancel_requested, Image.objects.count()))
        Job.objects.filter(pk=job.pk).update(status="cancelled")

    monkeypatch.setattr(JobContext, "sleep_until", stop)
    remove("delete", dataset.slug)
    assert (seen, Image.objects.count()) == ([(True, 1)], 0)


def test_a_dataset_with_a_trained_model_leaves_nothing(files, demo, trained, moco, remove):
    assert Vector.objects.exclude(sha256__in=Image.objects.values("sha256")).exists()  # of its captions
    purged = demo.images.filter(split="train").earliest("id")
    purged_texts = [caption.text for caption in purged.captions.all()]
    assert purge_image(image=purged) == [] and not default_storage.exists(original_name(purged.sha256))
    assert moco("precaption", "demo", "--model", trained.pk)["images"]
    words = WordVocabulary.learn(list(Caption.objects.values_list("text", flat=True)) + purged_texts).words
    shared = {hashlib.sha256(word.encode()).hexdigest() for word in words}
    remove("delete", "demo")
    assert list(stored_files()) == []
    assert set(Vector.objects.values_list("sha256", flat=True)) <= shared  # single words serve every dataset


def test_equal_runs_keep_their_checkpoint_until_the_last_is_deleted(dataset, remove):
    first, *_ = (TrainedModel.objects.create(dataset=dataset, values={}, fingerprint="f") for _ in range(3))
    (path := first.checkpoint_path).parent.mkdir(exist_ok=True)
    path.touch()
    delete_model(model=first)
    assert path.exists()
    remove("delete", dataset.slug)
    assert not path.exists()


def test_a_thumbnail_made_during_a_purge_does_not_stay(add_image, monkeypatch):
    image = add_image()
    before(monkeypatch, storage, "rendition", lambda: purge_image(image=image))
    read_rendition(image.sha256, "full")
    assert not default_storage.exists(storage._rendition_name(image.sha256, "full"))


@pytest.mark.django_db(transaction=True)
def test_a_purge_reaches_a_snapshot_that_was_being_taken(dataset, add_image, monkeypatch):
    purged, kept, threads, write_rows = add_image(), add_image(), [], snapshots._write_rows

    def read_then_purge(images, file):
        monkeypatch.setattr(snapshots, "_write_rows", write_rows)
        images = list(images)
        threads.append(beside(lambda: purge_image(image=purged)))
        return write_rows(images, file)

    monkeypatch.setattr(snapshots, "_write_rows", read_then_purge)
    snapshots.take_snapshot(dataset=dataset)
    threads[0].join()
    assert [each.id for each in snapshots.read_snapshot(dataset.snapshots.get())] == [kept.pk]


def test_a_purge_takes_back_the_captions_that_other_images_borrowed(add_image):
    purged, other = add_image("A secret."), add_image()
    other.suggestions.create(rank=0, text="A secret.", source_caption=purged.captions.get().pk)
    other.suggestions.create(rank=1, text="A road.")
    purge_image(image=purged)
    assert other.suggestions.get().text == "A road."


def test_a_purge_takes_borrowed_captions_out_of_claims(dataset, add_image, annotator):
    other, purged, kept = add_image(), add_image("A secret."), add_image("A road.")
    dataset.images.exclude(pk=other.pk).update(free_slots=0)
    other.suggestions.create(rank=0, text="A secret.", source_caption=purged.captions.get().pk)
    other.suggestions.create(rank=1, text="A road.", source_caption=kept.captions.get().pk)
    other.suggestions.create(rank=2, text="A field.")
    claim = claim_next(dataset=dataset, user=annotator)
    assert len(claim.suggestions) == 3
    purge_image(image=purged)
    claim.refresh_from_db()
    assert [each["text"] for each in claim.suggestions] == ["A road.", "A field."]


def test_an_export_downloads_whole_from_either_storage(files, add_image, dataset, admin, signed_in):
    add_image("A field.")
    job = start_export(dataset=dataset, params=ExportParams(Options(with_images=True)), user=admin)
    response = signed_in(admin).get(f"/datasets/{dataset.slug}/export/{job.pk}.zip")
    data = b"".join(response.streaming_content)
    assert len(data) == int(response["Content-Length"])
    assert "unassigned/1.jpg" in zipfile.ZipFile(io.BytesIO(data)).namelist()
