"""In Chromium, a page acts on what it showed and says what it did. The server has no workers."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from datasets.demo.scenes import draw_scene
from tests.editor_site import Site
from tests.live import PASSWORD

pytestmark = pytest.mark.browser

# A dataset for each test, with four images along the map's diagonal.
ROWS = f"""
import numpy as np
from django.contrib.auth.hashers import make_password
from datasets.core.storage import store_image
from datasets.audit.services import CaptionRow, FindingDraft, record_findings
from datasets.filtering.map_layout import as_points, save_layout
from datasets.demo.scenes import draw_scene
password = make_password({PASSWORD!r})
for name, role in dict(ada="admin", ann="annotator", newcomer="annotator").items():
    User.objects.create(username=name, role=role, password=password)
hashes = [store_image(draw_scene(number).jpeg) for number in range(4)]
for slug in ("seen", "uploads", "said"):
    dataset = Dataset.objects.create(slug=slug, name=slug)
    dataset.members.add(User.objects.get(username="ann"))
    captions = []
    for number, sha256 in enumerate(hashes):
        image = dataset.images.create(
            name=f"{{number}}.jpg", sha256=sha256, width=640, height=480, free_slots=4, caption_count=1,
            split="val" if number < 2 else "train",
        )
        captions.append(image.captions.create(text=f"Lorry {{number}}.", origin="imported"))
    ids = [each.image_id for each in captions]
    save_layout(dataset=dataset, points=as_points(ids, np.array([[number, number] for number in range(4)])))
    short = CaptionRow(captions[0].pk, ids[0], captions[0].text)
    found = [FindingDraft("caption_length", ids[:1], 1, "Short.", [short])]
    record_findings(dataset=dataset, kind="caption_length", found=found)
"""
REDRAW = """
import numpy as np
from datasets.filtering.map_layout import as_points, save_layout
dataset = Dataset.objects.get(slug="seen")
ids = list(dataset.images.order_by("id").values_list("id", flat=True))
save_layout(dataset=dataset, points=as_points(ids, np.array([[0, 0], [3, 3], [2, 2], [1, 1]])))
"""
# Stands in for the image encoder: every search finds the last image, then the first.
ANSWER_SEARCHES = """
ids = list(Image.objects.filter(dataset__slug="seen").order_by("id").values_list("id", flat=True))
searches = Job.objects.filter(kind="search")
searches.update(status="done", result={"images": [ids[-1], ids[0]]})
print(json.dumps({job.created_by.username: job.params["picture"] for job in searches}))
"""
RUN_IMPORT = """
from worker.runner import run_job
run_job(Job.objects.get(kind="import", status="queued").pk)
"""


@pytest.fixture(scope="module")
def studio(tmp_path_factory, sqlite_template):
    with closing(Site(tmp_path_factory.mktemp("studio"), sqlite_template, MOCO_WEB_PROCESSES="1")) as server:
        server.python(ROWS)
        yield server.start("--no-workers")


def photo(name, scene):
    return {"name": name, "mimeType": "image/jpeg", "buffer": draw_scene(scene).jpeg}


def press(page, name, role="button", within=None):
    """Clicks something that leads to a page, and waits for that page's scripts."""
    with page.expect_navigation():
        (within or page).get_by_role(role, name=name, exact=True).click()


def test_pages_and_addresses_keep_meaning_what_was_seen(studio, open_page):
    page, colleague = (
        open_page(studio, "ada", viewport={"width": 1280, "height": 1000}),
        open_page(studio, "ann"),
    )
    names, colleagues_names = page.locator(".tile .name"), colleague.locator(".tile .name")

    page.goto("/datasets/seen/settings/")
    studio.python("Dataset.objects.get(slug='seen').members.add(User.objects.get(username='newcomer'))")
    expect(page.get_by_label("newcomer")).not_to_be_checked()
    page.get_by_label("Description").fill("Lorries.")
    press(page, "Save settings")
    page.goto("/datasets/seen/settings/")
    expect(page.get_by_label("Description")).to_have_value("Lorries.")
    expect(page.get_by_label("newcomer")).to_be_checked()

    page.goto("/datasets/seen/map/")
    box = page.locator("#lasso").bounding_box()
    for number, (x, y) in enumerate([(0.2, 0.2), (0.5, 0.2), (0.5, 0.5), (0.2, 0.5)]):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        if number == 0:
            page.mouse.down()
    page.mouse.up()
    press(page, "Open on the grid")
    expect(names).to_have_text(["1.jpg"])
    studio.python(REDRAW)  # which puts 3.jpg where 1.jpg was
    colleague.goto(page.url)
    expect(colleagues_names).to_have_text(["1.jpg"])

    with page.expect_navigation():
        page.get_by_label("Search by an image").set_input_files(photo("mine.jpg", 3))
    colleague.goto(page.url)
    pictures = studio.python(ANSWER_SEARCHES)
    assert pictures["ann"] == pictures["ada"] != ""
    expect(colleagues_names).to_have_text(["3.jpg", "0.jpg"])
    expect(colleague.get_by_role("link", name="Like your image")).to_be_visible()
    expect(names).to_have_text(["3.jpg", "0.jpg"])

    page.goto("/datasets/seen/images/?split=val")
    expect(names).to_have_text(["0.jpg", "1.jpg"])
    studio.python(
        "images = Image.objects.filter(dataset__slug='seen')\n"
        "images.update(split='val'); images.filter(name='1.jpg').update(split='train')"
    )
    page.get_by_label("All 2").check()
    press(page, "Exclude")
    page.goto("/datasets/seen/images/?status=excluded")
    expect(names).to_have_text(["0.jpg", "1.jpg"])


def test_an_upload_is_offered_until_it_is_discarded_or_imported(studio, open_page):
    page = open_page(studio, "ada")
    import_button, waiting = (
        page.get_by_role("button", name="Import", exact=True),
        page.locator("#uploads li"),
    )

    def preview(file):
        page.goto("/datasets/uploads/import/")
        with page.expect_navigation():
            page.get_by_label("Choose files or a zip").set_input_files(file)
        studio.python(RUN_IMPORT)
        expect(import_button).to_be_visible()
        return page.url

    abandoned, imported = preview(photo("left.jpg", 10)), preview(photo("wanted.jpg", 11))
    press(page, "Import")
    studio.python(RUN_IMPORT)
    expect(page.locator("#counts")).to_contain_text("1image added")
    report = page.url
    page.goto(imported)
    expect(page.get_by_text("This preview has been imported.")).to_be_visible()
    expect(import_button).to_have_count(0)
    press(page, "See the import", "link")
    assert page.url == report

    press(page, "Import more", "link")
    expect(waiting.locator("bdi")).to_have_text(["left.jpg"])
    (stored,) = studio.folder.glob("data/**/uploads/*/*")
    press(page, "Discard")
    expect(page.get_by_text("The upload is discarded.")).to_be_visible()
    expect(waiting).to_have_count(0)
    assert not stored.exists()
    page.goto(abandoned)
    expect(page.get_by_text("have been imported or discarded")).to_be_visible()
    expect(import_button).to_have_count(0)


def test_edits_undo_and_the_audit_do_what_they_say(studio, open_page):
    page = open_page(studio, "ada")
    captions = page.locator(".tile .clamp")

    page.goto("/datasets/said/models/knowledge/")
    label = page.locator("#entry [name=label]")
    label.fill("baot")
    page.get_by_label("Sentences").fill("It floats.")
    press(page, "Save")
    press(page, "baot", "link")
    label.fill("boat")
    press(page, "Save")
    page.goto("/datasets/said/models/knowledge/")
    expect(page.locator(".list li > a")).to_have_text(["boat"])

    page.goto("/datasets/said/images/")
    for old, new in [("lorry", "truck"), ("truck", "van")]:
        page.get_by_label("All 4").check()
        page.get_by_role("button", name="Replace…").click()
        page.get_by_label("Find", exact=True).fill(old)
        page.get_by_label("Replace with").fill(new)
        page.keyboard.press("Enter")
        with page.expect_navigation():
            page.get_by_role("button", name="Apply").click()
    expect(captions).to_have_text([f"Van {number}." for number in range(4)])
    page.goto("/datasets/said/activity/")
    older, newer = (page.get_by_role("row").filter(has_text=word) for word in ("lorry", "van"))
    press(page, "Undo", within=older)
    expect(page.get_by_text("Undo the later action first: Replace “truck” with “van”")).to_be_visible()
    expect(page.get_by_text("Undone:")).to_have_count(0)
    for row in (newer, older):
        press(page, "Undo", within=row)
        expect(row).to_contain_text("undone by ada")
    page.goto("/datasets/said/images/")
    expect(captions).to_have_text([f"Lorry {number}." for number in range(4)])

    page.goto("/datasets/said/audit/?kind=caption_length")
    expect(page.locator(".finding")).not_to_contain_text("Send back")
    page.get_by_role("button", name="Delete 1 caption with no author").click()
    expect(page.locator(".finding.fixed")).to_be_visible()
    page.goto("/datasets/said/images/")
    expect(captions).to_have_text(["", "Lorry 1.", "Lorry 2.", "Lorry 3."])
