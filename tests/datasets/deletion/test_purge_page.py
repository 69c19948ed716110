import io
import zipfile

import pytest
from django.core.files.storage import default_storage
from django.urls import reverse

from datasets.core.storage import original_name
from datasets.snapshots.services import read_snapshot


@pytest.fixture
def client(signed_in, admin):
    return signed_in(admin)


@pytest.mark.also_on_postgres
def test_a_purge_reaches_snapshots_downloads_and_storage(client, dataset, add_image):
    kept, secret = add_image("Kept"), add_image("Secret")
    twin = add_image(sha256=secret.sha256, name="twin.jpg")
    form = {"format": "coco", "splits": "unassigned", "with_images": "on"}
    [row] = client.post(reverse("export", args=[dataset.slug]), form, follow=True).context["exports"]
    job = row["job"]
    download = reverse("export-download", args=[dataset.slug, job.pk])
    assert "unassigned/2.jpg" in zipfile.ZipFile(io.BytesIO(client.get(download).getvalue())).namelist()
    old_file = dataset.snapshots.get().file_name

    assert "also purge twin.jpg" in client.post(reverse("image-purge", args=[secret.pk]), follow=True).text
    assert default_storage.exists(original_name(secret.sha256))
    client.post(reverse("image-purge", args=[twin.pk]))
    assert not default_storage.exists(original_name(secret.sha256)) and not default_storage.exists(old_file)
    assert [each.id for each in read_snapshot(dataset.snapshots.get())] == [kept.pk]
    assert "no longer kept" in client.get(download).text
    assert "2 images purged since" in client.get(reverse("snapshots", args=[dataset.slug])).text
