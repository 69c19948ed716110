import re

import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.browser, pytest.mark.slow]

MAKE_THERMAL = """
from datasets.core.storage import store_image
from tests.moco_common.test_deep_images import thermal, tiff
Image.objects.filter(dataset__slug={slug!r}).update(sha256=store_image(tiff(thermal())), width=100, height=60)
"""


def test_the_sliders_show_a_deep_image_from_all_its_bits_and_still_work_offline(site, scenes, editor):
    dataset = scenes(images=1)
    site.python(MAKE_THERMAL.format(slug=dataset.slug))
    page = editor(dataset, claims=1)
    image = page.locator("#canvas img")
    page.keyboard.press("Alt+]")
    expect(image).to_have_attribute("src", re.compile(r"brightness=1&contrast=1\.1$"))
    expect(image).to_have_css("filter", "none")
    page.keyboard.press("Alt+[")
    expect(image).not_to_have_attribute("src", re.compile("contrast"))

    page.context.set_offline(True)
    page.keyboard.press("Alt+.")
    expect(image).to_have_css("filter", "brightness(1.1) contrast(1)")
