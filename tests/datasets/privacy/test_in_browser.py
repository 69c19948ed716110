import pytest
from playwright.sync_api import expect

from moco_common.images import load_image
from tests.datasets.labels.test_in_browser import drag
from tests.editor_steps import serious_faults

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def test_a_reviewer_hides_a_region_with_the_box_editor(site, scenes, open_page):
    dataset = scenes(images=2)
    _, listed = site.request("GET", f"/api/v1/datasets/{dataset.slug}/images/", token=site.tokens["ann"])
    first, second = (f"/images/{image['id']}/" for image in listed["results"])
    page, other, annotator = (open_page(site, name) for name in ("rev", "rev", "ann"))

    def is_hidden():
        picture = load_image(annotator.request.get(f"{first}view.jpg").body())
        return max(high for _, high in picture.crop((170, 130, 310, 230)).getextrema()) < 8

    page.goto(first)
    page.get_by_role("link", name="Hide regions").click()
    other.goto(f"{first}privacy/")
    page.get_by_role("button", name="Draw a box").click()
    drag(page, (0.25, 0.25), (0.5, 0.5))
    page.get_by_role("button", name="Save regions").click()
    expect(page.locator("#region-history")).to_contain_text("0 → 1 region")
    expect(page.locator(".boxes rect")).to_have_count(1)
    assert is_hidden() and not serious_faults(page)

    other.get_by_role("button", name="Draw a box").press("Enter")
    other.get_by_role("button", name="Save regions").click()
    expect(other.locator("#label-error")).to_contain_text("Someone else")

    page.get_by_role("button", name="Undo").click()
    page.wait_for_url(f"**{first}")
    assert not is_hidden()
    page.get_by_role("link", name="Hide regions").click()
    page.get_by_role("button", name="Mark as checked").click()
    page.wait_for_url(f"**{second}privacy/")
