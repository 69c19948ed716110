import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils import timezone

from datasets.core.storage import original_name
from datasets.models import Caption, Dataset
from datasets.snapshots.services import take_snapshot
from tests.services import free_port
from worker.models import Job, Worker


@pytest.fixture(autouse=True)
def own_files(settings, tmp_path):
    """The doctor would report the files that earlier tests left in the shared folder."""
    settings.MEDIA_ROOT = tmp_path / "own-files"


def messages(result):
    return {each["check"]: (each["status"], each["message"]) for each in result["checks"]}


@pytest.mark.also_on_postgres
def test_the_doctor_finds_a_changed_file_and_a_missing_java(dataset, add_image, moco, settings):
    settings.MOCO_JAVA = "no-such-java"
    image = add_image("A road.", name="changed.jpg")
    take_snapshot(dataset=dataset)
    found = messages(moco("doctor"))
    assert (found["files"][0], found["METEOR"][0], found["SPICE"][0]) == ("ok", "warning", "warning")

    default_storage.save(original_name(image.sha256), ContentFile(b"rot"))
    try:
        status, message = messages(moco("doctor", status=1))["files"]
    finally:
        default_storage.delete(original_name(image.sha256))
    assert (status, "changed.jpg" in message) == ("failed", True)


def test_the_doctor_finds_a_changed_model(trained, moco):
    assert messages(moco("doctor"))["files"][0] == "ok"
    default_storage.save(trained.file_name, ContentFile(b"rot"))
    assert f"model {trained.pk}" in messages(moco("doctor", status=1))["files"][1]


@pytest.mark.slow
def test_the_doctor_names_each_service_that_is_down(machine, tmp_path):
    (tmp_path / "a-file").touch()
    server = machine(
        "server",
        DATABASE_URL=f"postgres://moco@127.0.0.1:{free_port()}/moco",
        REDIS_URL=f"redis://127.0.0.1:{free_port()}/0",
        MOCO_FILES=str(tmp_path / "a-file"),
    )
    found = messages(server.moco("doctor", status=1))
    assert [found[name][0] for name in ("database", "broker", "storage")] == ["failed"] * 3
    assert "refused" in found["database"][1] and "refused" in found["broker"][1]


def test_the_doctor_finds_the_other_datasets_package(database, moco, monkeypatch):
    monkeypatch.setattr("moco_site.doctor.metadata.version", lambda name: "3.0")
    assert "environment of its own" in messages(moco("doctor", status=1))["packages"][1]


@pytest.mark.also_on_postgres
def test_the_workers_page_shows_devices_and_unserved_queues(admin, signed_in):
    Worker.objects.create(name="gpu:1", queue="training", device="cuda (A100)", heartbeat_at=timezone.now())
    page = signed_in(admin).get("/workers/").text
    assert "cuda (A100)" in page
    assert "--queues models" in page and "--queues training" not in page


@pytest.mark.also_on_postgres
def test_deleting_a_dataset_needs_its_name_and_spares_shared_files(
    demo, trained, add_image, admin, signed_in
):
    first, second = demo.images.order_by("id")[:2]
    add_image("Stays.", sha256=first.sha256)
    client, url = signed_in(admin), "/datasets/demo/delete/"
    assert "Nothing was deleted" in client.post(url, {"confirmation": "yes"}).text
    client.post(url, {"confirmation": "demo"})
    assert Job.objects.get(kind="delete-dataset").status == "done"
    assert (Dataset.objects.get().slug, Caption.objects.get().text) == ("fields", "Stays.")
    files = [original_name(first.sha256), original_name(second.sha256), trained.file_name]
    assert list(map(default_storage.exists, files)) == [True, False, False]
