"""What the editor and review tests do and check again and again."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)> <b>bold</b> שלום עולם"


def open_editor(page, dataset, claims=3):
    """Waits until the editor could go on offline: it loads the image of each claim that it holds."""
    images = set()

    def is_last_image(request):
        if "/view.jpg" in request.url:
            images.add(request.url)
        return len(images) == claims

    with page.expect_request_finished(is_last_image), page.expect_request_finished(is_phrases):
        page.goto(dataset.editor)
    return page


def is_phrases(request):
    return "/phrases/" in request.url


def rewrite(page, text):
    page.keyboard.press("Escape")
    page.keyboard.type(text)


def submit(page):
    """Presses Enter as someone does who has looked at the image."""
    expect(page.locator("#submit")).to_have_attribute("aria-disabled", "false")
    page.keyboard.press("Enter")


def at_image(page, name):
    expect(page.locator("#image-name")).to_have_text(name)


def saved(page):
    expect(page.locator("#status")).to_have_text("Saved")


def serious_faults(page):
    violations = Axe().run(page).response["violations"]
    return [
        (each["id"], each["nodes"][0]["html"])
        for each in violations
        if each["impact"] in ("serious", "critical")
    ]


def end_all_claims(site, dataset):
    site.python(
        "from datasets.claims.services.claims import end_claims\n"
        f"end_claims(claims=Claim.objects.filter(dataset__slug={dataset.slug!r}))"
    )
