"""Clips, label corrections and figures, as people do them in Chromium."""

import json
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from tests.datasets.clips import flight
from tests.datasets.files import write
from tests.live import PASSWORD

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def drag(page, start, end):
    """Drag between two places on the photo, given as fractions of its size."""
    box = page.locator(".boxes").bounding_box()
    for (x, y), press in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=3)
        press()


def test_a_clip_is_imported_labelled_and_exported(server, open_page, tmp_path):
    source = write(
        tmp_path / "in", {"a.jpg": 60, "a.csv": "file,class,xmin,ymin,xmax,ymax\na.jpg,truck,10,4,50,16"}
    )
    server.moco("import", "d", source)
    server.moco("convert-labels", "d")
    server.moco("user", "add", "ada", "--role", "admin", "--password-stdin", stdin=PASSWORD)
    server.start("--no-workers").start_worker("default")
    page, other = open_page(server, "ada"), open_page(server, "ada")

    page.goto("/datasets/d/import/")
    page.locator("#files").set_input_files({"name": "f.mp4", "mimeType": "video/mp4", "buffer": flight(0, 4)})
    expect(page.locator("#frames img")).to_have_count(2)
    page.get_by_label("Seconds between frames").fill("1")
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.locator("#frames img")).to_have_count(4)  # another interval is previewed first
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.locator("#counts")).to_contain_text("4images added")

    for each in (page, other):
        each.goto("/images/1/")
    expect(page.locator(".boxes text")).to_have_text("truck")
    page.get_by_label("Class of label 1").fill("boat")
    drag(page, (0.3, 0.5), (0.4, 0.5))
    drag(page, (0.6, 0.8), (0.7, 0.9))
    page.get_by_role("button", name="Draw a box").click()
    drag(page, (0.95, 0.5), (0.8, 0.1))
    page.keyboard.type("<b>car\n")
    expect(page.get_by_text("This image includes a <b>car and a boat.")).to_be_visible()
    other.get_by_label("Class of label 1").fill("van")
    other.get_by_role("button", name="Save labels").click()
    expect(other.locator("#label-error")).to_contain_text("Someone else")
    expect(other.get_by_label("Class of label 1")).to_have_value("van")
    server.moco("export", "d", tmp_path / "out", "--format", "coco-instances")
    exported = json.loads((tmp_path / "out/annotations/instances_unassigned.json").read_text())
    assert [each["bbox"] for each in exported["annotations"]] == [[20, 4, 50, 14], [80, 2, 15, 8]]

    page.goto("/datasets/d/statistics/")
    for title, word in (("Word cloud", "boat"), ("Image sizes", "Width in pixels")):
        with page.expect_download() as saved:
            page.get_by_role("button", name=f"{title} as SVG").click()
        assert word in ElementTree.parse(saved.value.path()).getroot().itertext()
    page.goto("/images/1/")
    page.locator("#label-history").get_by_role("button", name="Undo").click()
    expect(page.get_by_text("This image includes a truck.")).to_be_visible()
