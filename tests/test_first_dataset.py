"""docs/first-dataset.md in the browser, from uncaptioned photos to a release, with no setting for either."""

import json
import re
import zipfile

import pytest
from playwright.sync_api import expect

from tests.datasets.files import write
from tests.live import PASSWORD
from tests.pictures import jpeg, landscape

pytestmark = [pytest.mark.browser, pytest.mark.slow]
MINUTES = {"timeout": 90_000}
PHOTOS = 60


def test_the_walk_ends_with_an_unseen_test_set_and_a_version(server, open_page, tmp_path):
    server.moco("user", "add", "ada", "--role", "admin", "--password-stdin", stdin=PASSWORD)
    server.start("--no-workers").start_worker("default")
    page = open_page(server, "ada")
    page.on("dialog", lambda dialog: dialog.accept())

    def go(entry, tab=None):
        page.get_by_role("navigation", name="Dataset").get_by_role("link", name=entry).click()
        if tab:
            page.get_by_role("navigation", name="Section").get_by_role("link", name=tab).click()

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    page.get_by_label("Name of a new dataset").fill("Drone photos")
    press("Create dataset")
    page.wait_for_url("**/import/")
    photos = {f"{number:02}.jpg": jpeg(landscape(number)) for number in range(PHOTOS)}
    page.locator("#folder").set_input_files(write(tmp_path / "photos", photos))
    expect(page.get_by_text("20% of the new images will be set aside")).to_be_visible(**MINUTES)
    press("Import")
    expect(page.get_by_text("12 of the new images were set aside as a blind")).to_be_visible(**MINUTES)
    in_test = "print(json.dumps(sorted(Image.objects.filter(split='test').values_list('name', flat=True))))"
    set_aside = server.python(in_test)

    go("Settings")
    page.get_by_label("Captions per image").fill("1")
    press("Save settings")
    go("Overview")
    page.get_by_role("link", name="Start captioning").click()
    for number in range(PHOTOS):
        expect(page.locator("#image-name")).to_have_text(f"{number:02}.jpg")
        page.locator("#text").fill(f"Patches of colour in scene {number}.")
        page.keyboard.press("Enter")
    expect(page.locator("#cover-text")).to_contain_text("All finished")
    page.locator("#leave").click()

    go("Data", "Splits")
    press("Split")
    expect(page.get_by_text("The images are split")).to_be_visible()
    go("Data", "Releases")
    press("Make the release")
    page.get_by_label("Include the images").check()
    press("Export")
    with page.expect_download(**MINUTES) as download:
        page.get_by_role("link", name="Download").click(**MINUTES)

    assert download.value.suggested_filename == "drone-photos-1.0-coco.zip"
    with zipfile.ZipFile(download.value.path()) as archive:
        test = json.loads(archive.read("annotations/captions_test.json"))
        assert re.search(r"# Drone photos\s+This is version 1\.0 ", archive.read("README.md").decode())
    assert sorted(image["file_name"] for image in test["images"]) == set_aside
    assert {caption["origin"] for caption in test["annotations"]} == {"typed"}
