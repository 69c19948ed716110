import pytest
from playwright.sync_api import expect

from tests.live import PASSWORD

pytestmark = pytest.mark.browser

# Six images along the map's diagonal, the last three with a finding.
SCENES = f"""
import numpy as np
from django.contrib.auth.hashers import make_password
from datasets.audit.services import FindingDraft, record_findings
from datasets.filtering.map_layout import as_points, save_layout
from datasets.demo.scenes import draw_scene
from datasets.core.storage import store_image
User.objects.create(username="ada", role="admin", password=make_password({PASSWORD!r}))
dataset = Dataset.objects.create(slug="scenes", name="Scenes")
for number in range(6):
    sha256 = store_image(draw_scene(number).jpeg)
    image = dataset.images.create(name=f"{{number}}.jpg", sha256=sha256, width=640, height=480, free_slots=4)
    image.captions.create(text=f"Lorry {{number}}.", origin="imported")
ids = list(dataset.images.order_by("id").values_list("id", flat=True))
save_layout(dataset=dataset, points=as_points(ids, np.array([[number, number] for number in range(6)])))
found = [FindingDraft("dark", [pk], -pk, "Dark.") for pk in ids[3:]]
record_findings(dataset=dataset, kind="dark", found=found)
"""
# Presses U in the very moment that the second decision shows.
UNDO_AT_ONCE = """() => new MutationObserver((_, observer) => {
  if (!document.querySelector(".finding.dismissed")) return;
  observer.disconnect();
  document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key: "u", bubbles: true }));
}).observe(document.body, { childList: true, subtree: true })"""


def test_lasso_bulk_undo_and_worklist_keys(server, open_page):
    server.environment["MOCO_WEB_PROCESSES"] = "1"
    server.python(SCENES)
    page = open_page(server.start("--no-workers"), "ada", viewport={"width": 1280, "height": 1000})
    captions = page.locator(".tile .clamp")

    page.goto("/datasets/scenes/map/")
    box = page.locator("#lasso").bounding_box()
    corners = [(0.1, 0.1), (0.5, 0.1), (0.5, 0.5), (0.1, 0.5)]
    for number, (x, y) in enumerate(corners):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        if number == 0:
            page.mouse.down()
    page.mouse.up()
    expect(page.locator("#chosen")).to_have_text("2 images")
    page.get_by_role("button", name="Open on the grid").click()
    page.wait_for_url(lambda url: "selection=" in url)  # and for the page's scripts
    expect(captions).to_have_text(["Lorry 1.", "Lorry 2."])

    page.get_by_label("All 2").check()
    page.get_by_role("button", name="Replace…").click()
    page.get_by_label("Find", exact=True).fill("lorry")
    page.get_by_label("Replace with").fill("truck")
    page.keyboard.press("Enter")
    expect(page.locator("#replace-preview")).to_contain_text("2 captions would change")
    page.get_by_role("button", name="Apply").click()
    expect(captions).to_have_text(["Truck 1.", "Truck 2."])
    page.get_by_role("link", name="Activity").click()
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_text("undone by ada")).to_be_visible()
    page.goto("/datasets/scenes/images/")
    expect(captions).to_have_text([f"Lorry {number}." for number in range(6)])

    page.goto("/datasets/scenes/audit/")
    findings, decisions = page.locator(".finding"), page.locator(".finding .between > .badge")
    expect(findings.first).to_be_focused()
    page.keyboard.type("fd")
    expect(decisions).to_have_text(["fixed", "dismissed"])
    expect(findings.last).to_be_focused()
    page.keyboard.press("u")
    expect(decisions).to_have_text(["fixed"])
    expect(findings.nth(1)).to_be_focused()
    page.evaluate(UNDO_AT_ONCE)
    with page.expect_response(lambda answer: "undo=on" in (answer.request.post_data or "")):
        page.keyboard.press("d")
    expect(decisions).to_have_text(["fixed"])
    expect(findings.nth(1)).to_be_focused()
    page.keyboard.type("jf")
    expect(decisions).to_have_text(["fixed", "fixed"])
    page.goto("/datasets/scenes/images/?status=excluded")
    expect(captions).to_have_text(["Lorry 3.", "Lorry 5."])
