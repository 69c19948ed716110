"""From a folder of images to a COCO export, in the browser, with real workers and real weights."""

import re
import zipfile

import pytest
from playwright.sync_api import expect
from pycocotools.coco import COCO

from tests.editor_steps import submit
from tests.live import PASSWORD, write_scenes

pytestmark = [pytest.mark.browser, pytest.mark.slow]
MINUTES = {"timeout": 300_000}


def test_a_new_user_goes_from_images_to_an_export(new_server, open_page, tmp_path):
    from torchvision.datasets import CocoCaptions

    page = open_page(server := new_server.start())

    def go(tab):
        page.get_by_role("navigation", name="Dataset").get_by_role("link", name=tab).click()

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    page.goto(re.search(r"link: (\S+)", server.log.read_text())[1])
    page.get_by_label("Username").fill("ada")
    page.get_by_label("Password").fill(PASSWORD)
    press("Create admin")
    page.get_by_label("Name of a new dataset").fill("Drone photos")
    press("Create dataset")
    page.wait_for_url("**/import/")  # and for the script that uploads

    page.locator("#folder").set_input_files(write_scenes(tmp_path / "photos", captioned=20, bare=3))
    expect(page.locator("#counts")).to_contain_text("23images to add", **MINUTES)
    press("Import")
    expect(page.locator("#counts")).to_contain_text("100captions added", **MINUTES)

    go("Suggestions")
    press("Pre-caption")
    expect(page.get_by_role("status")).to_contain_text("for 3 images", **MINUTES)

    page.get_by_role("link", name="People").click()
    page.get_by_label("Username").fill("bo")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_label("Drone photos").check()
    press("Add person")
    editor = open_page(server, "bo")
    editor.get_by_role("link", name="Drone photos").click()
    editor.get_by_role("link", name="Start captioning").click()
    expect(editor.locator("#text")).to_have_value(re.compile("road|river"))
    submit(editor)
    expect(editor.locator("#image-name")).to_contain_text("021.jpg")
    editor.keyboard.press("Escape")
    editor.keyboard.type("Yellow boats")
    editor.keyboard.press("Alt+g")
    editor.get_by_label("What should they mention?").fill("Yellow boats")
    editor.keyboard.press("Enter")
    expect(editor.locator("#suggestions li").first).to_contain_text("yellow boat", **MINUTES)
    editor.keyboard.type(" from above.\n")
    expect(editor.locator("#tally")).to_have_text("2 done")
    expect(editor.locator("#status")).to_have_text("Saved")

    page.goto("/datasets/drone-photos/models/train/?method=clipcap&preset=quick")
    press("Start training")
    expect(page.locator(".chart svg").first).to_be_visible(**MINUTES)
    page.get_by_role("link", name="Evaluate").click(**MINUTES)
    press("Evaluate on test")
    expect(page.locator("#scores")).to_contain_text("CIDEr", **MINUTES)
    expect(page.get_by_role("list", name="References")).to_have_count(4)
    with page.expect_download() as results:
        page.get_by_role("link", name="Download its captions").click()

    go("Data")
    page.get_by_role("navigation", name="Section").get_by_role("link", name="Export").click()
    page.get_by_label("Include the images").check()
    press("Export")
    download = page.get_by_role("link", name="Download")
    expect(download).to_be_visible(**MINUTES)
    with page.expect_download() as export:
        download.click()
    zipfile.ZipFile(export.value.path()).extractall(out := tmp_path / "export")

    go("Overview")
    page.wait_for_url("**/drone-photos/")
    rows = [row.split() for row in page.locator("#splits tbody tr").all_inner_texts()]
    shown = {row[0]: (int(row[-3]), int(row[-2])) for row in rows}
    assert shown == {"train": (16, 80), "test": (4, 20), "unassigned": (2, 2)}
    for split, (images, captions) in shown.items():
        exported = CocoCaptions(out / split, out / "annotations" / f"captions_{split}.json")
        assert (len(exported), sum(len(texts) for _, texts in exported)) == (images, captions)
    assert len(COCO(out / "annotations/captions_test.json").loadRes(str(results.value.path())).anns) == 4
