from uuid import uuid4

import pytest
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from playwright.sync_api import expect

from datasets.models import Image, UploadedFile
from tests.datasets.files import as_bytes, captions_in, splits_in, write, zipped
from tests.live import PASSWORD


@pytest.fixture
def client(signed_in, admin):
    return signed_in(admin)


def preview(client, dataset, files):
    upload = uuid4()
    sent = [SimpleUploadedFile("file", as_bytes(content)) for content in files.values()]
    client.post(reverse("import-upload", args=[dataset.slug, upload]), {"names": list(files), "files": sent})
    return client.post(reverse("import", args=[dataset.slug]), {"upload": upload}, follow=True)


def confirm(client, page, data=None):
    return client.post(page.request["PATH_INFO"], data or {}, follow=True)


@pytest.mark.also_on_postgres
def test_an_upload_is_previewed_and_its_unclear_columns_are_chosen(client, dataset):
    table = "foto,en,fr\na.jpg,A <b>dog</b> on grass,Un chien sur la route\n"
    page = preview(client, dataset, {"set/x/a.jpg": 1, "set/c.csv": table})
    assert "More than one column could be the caption" in page.text
    page = confirm(client, page, {"roles-0": ["image", "caption", ""]})
    assert "A &lt;b&gt;dog&lt;/b&gt; on grass" in page.text and not Image.objects.exists()
    confirm(client, page, {"roles-0": ["image", "caption", ""]})
    assert captions_in(dataset.slug) == {"a.jpg": ["A <b>dog</b> on grass"]}
    assert not UploadedFile.objects.exists()


def test_another_encoding_is_previewed_before_it_is_imported(client, dataset):
    page = preview(client, dataset, {"a.jpg": 1, "a.txt": "Dvě loďky".encode("cp1250")})
    assert "“loïky”" in page.text
    page = confirm(client, page, {"encoding": "cp1250"})
    assert "Dvě loďky" in page.text and 'value="cp1250" selected' in page.text and not Image.objects.exists()
    confirm(client, page, {"encoding": "cp1250"})
    assert captions_in(dataset.slug) == {"a.jpg": ["Dvě loďky"]}


def test_an_uploaded_zip_can_have_a_blind_test_split_set_aside(client, dataset):
    page = preview(client, dataset, {"set.zip": zipped({f"{n}.jpg": n for n in range(10)})})
    assert "2 of the new images" in confirm(client, page, {"test_percent": 20}).text
    assert sorted(splits_in(dataset.slug).values()) == ["test"] * 2 + ["unassigned"] * 8


def test_only_listed_server_folders_can_be_imported(client, dataset, settings, tmp_path):
    write(tmp_path, {"open/a.jpg": 1, "closed/b.jpg": 2})
    (tmp_path / "open/link").symlink_to(tmp_path / "closed")
    settings.MOCO_IMPORT_ROOTS = [tmp_path / "open"]
    url = reverse("import", args=[dataset.slug])
    for path in ("closed", "open/../closed", "open/link"):
        assert "MOCO_IMPORT_ROOTS" in client.post(url, {"path": tmp_path / path}).text
    assert "leads out" in confirm(client, client.post(url, {"path": tmp_path / "open"}, follow=True)).text
    assert list(captions_in(dataset.slug)) == ["a.jpg"]


@pytest.mark.browser
@pytest.mark.slow
def test_a_folder_goes_up_in_batches_and_a_failed_batch_is_sent_again(server, open_page, tmp_path):
    server.moco("user", "add", "kim", "--role", "admin", "--password-stdin", stdin=PASSWORD)
    server.moco("import", "d", write(tmp_path / "first", {"first.jpg": 200}))
    folder = write(tmp_path / "set", {f"x/{n}.jpg": n for n in range(120)} | {"x/7.txt": "Seven"})
    page = open_page(server.start(), "kim")
    page.route("**/import/files/**", lambda route: route.abort(), times=1)
    page.goto("/datasets/d/import/")
    page.locator("#folder").set_input_files(folder)
    page.get_by_role("button", name="Go on").click()
    expect(page.locator("#counts")).to_contain_text("120images to add")
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.locator("#counts")).to_contain_text("1caption added")


@pytest.mark.also_on_postgres
def test_a_preview_that_was_imported_no_longer_offers_import(client, dataset):
    page = preview(client, dataset, {"a.jpg": 1})
    assert 'form="confirm"' in page.text
    report = confirm(client, page).request["PATH_INFO"]
    again = client.get(page.request["PATH_INFO"]).text
    assert (
        "has been imported" in again
        and 'form="confirm"' not in again
        and "Nothing has been added" not in again
    )
    assert confirm(client, page).request["PATH_INFO"] == report


@pytest.mark.also_on_postgres
def test_an_abandoned_upload_is_listed_and_can_be_discarded(client, dataset):
    page, address = preview(client, dataset, {"left.jpg": 1}), reverse("import", args=[dataset.slug])
    row = UploadedFile.objects.get()
    assert "left.jpg" in client.get(address).text
    assert "left.jpg" not in client.post(f"{address}discard/", {"upload": row.upload}, follow=True).text
    assert not default_storage.exists(row.stored_as)
    assert "imported or discarded" in confirm(client, page).text and not Image.objects.exists()


@pytest.mark.also_on_postgres
def test_a_purge_reaches_the_uploads_that_hold_the_image(client, dataset, demo):
    confirm(client, preview(client, dataset, {"a.jpg": 1}))
    for files in ({"renamed.jpg": 1, "b.jpg": 2}, {"set.zip": zipped({"x/a.jpg": 1})}, {"other.jpg": 3}):
        preview(client, dataset, files)
    preview(client, demo, {"theirs.jpg": 1})
    page = client.post(reverse("image-purge", args=[dataset.images.get().pk]), follow=True)
    assert "a copy stays until you also discard an upload on the Import page of Demo" in page.text
    assert sorted(UploadedFile.objects.values_list("name", flat=True)) == ["other.jpg", "theirs.jpg"]
