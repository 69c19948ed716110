"""Attention checks, threads, guidelines, judging and the grid's viewer, as each role in Chromium."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.editor_steps import at_image, open_editor, saved, submit

pytestmark = pytest.mark.browser
SCRIPT = "<script>document.title = 'ran'</script> <img src=x onerror=alert(1)> <b>bold</b>"


@pytest.fixture
def admin_page(site, open_page):
    site.python(
        'password = User.objects.get(username="ann").password\n'
        'User.objects.get_or_create(username="ada", defaults={"role": "admin", "password": password})'
    )
    return open_page(site, "ada")


def is_sound(page):
    """The page has no accessibility violation, no markup from what people wrote, and no sideways scroll."""
    violations = Axe().run(page).response["violations"]
    assert [(each["id"], each["nodes"][0]["html"]) for each in violations] == []
    assert page.locator("b, img[src=x], main script:not([type])").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def press(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name).first.click()


def test_a_failed_check_is_told_at_once_and_the_work_goes_back(site, scenes, editor, open_page):
    dataset = scenes(suggestions=["A brown dog swims across lake {}."], review_percent=100, check_every=100)
    dataset.write("ann", "My first.")
    _, claim = site.request("POST", f"/api/v1/datasets/{dataset.slug}/claims/", token=site.tokens["ann"])
    check = {"attention": "set", "decoy": "Cyclists climb a hill.", "decoy_marks": {"source_caption": None}}
    site.python(f"Claim.objects.filter(pk={claim['id']}).update(**{check})")
    author = editor(dataset)
    expect(author.get_by_text("This dataset has attention checks.")).to_be_visible()
    expect(author.locator("#text")).to_have_value("Cyclists climb a hill.")
    submit(author)
    expect(author.get_by_role("dialog")).to_contain_text("That was an attention check")
    is_sound(author)
    author.keyboard.press("Escape")
    saved(author)
    assert dataset.captions() == {"1.jpg": ["My first."]}

    page = open_page(site, "rev")
    page.goto(f"{dataset.url}review/")
    with page.expect_navigation():
        page.get_by_label("Order").select_option("risk")
    expect(page.locator(".decision")).to_contain_text("new author")
    is_sound(page)
    press(page, "Team", "link")
    is_sound(page)
    press(page, "ann", "link")
    expect(page.locator(".stat", has_text="checks passed")).to_contain_text("0 of 1")
    page.get_by_text("Send back all unreviewed work").click()
    page.get_by_label("What should change?").fill(SCRIPT)
    is_sound(page)
    press(page, "Send back")
    author.goto(dataset.url)
    expect(author.locator("#attention")).to_contain_text("1 caption was returned to you.")
    expect(author.locator("#own")).to_contain_text("1by you")
    is_sound(author)
    press(page, "Undo")
    assert dataset.captions() == {"1.jpg": ["My first."]}


def test_guidelines_come_first_and_a_flag_gets_its_answer(site, scenes, open_page, admin_page):
    dataset = scenes(guidelines=f"# Rules\nName **colours**. {SCRIPT}", name="n" * 200)
    admin_page.goto(f"{dataset.url}images/")
    admin_page.get_by_role("link", name="6.jpg", exact=True).click()
    press(admin_page, "Open", "link")
    expect(admin_page.get_by_role("button", name="Purge for good")).to_be_hidden()
    admin_page.get_by_text("Use as an example").click()
    admin_page.get_by_label("A bad caption").fill(SCRIPT)
    is_sound(admin_page)
    press(admin_page, "Add the example")

    author = open_page(site, "ann")
    author.goto(dataset.editor)
    expect(author.locator(".prose")).to_contain_text(f"Name colours. {SCRIPT}")
    expect(author.locator(".example")).to_contain_text(SCRIPT)
    is_sound(author)
    press(author, "I have read them")
    at_image(open_editor(author, dataset), "1.jpg")
    author.keyboard.press("Alt+f")
    author.keyboard.type("Is it a car?\n")
    at_image(author, "2.jpg")
    saved(author)

    page = open_page(site, "rev")
    press(page, "Inbox", "link")
    press(page, "ann flagged an image", "link")
    is_sound(page)
    page.get_by_label("Your answer").fill(SCRIPT)
    press(page, "Put back in the queue")

    site.python(
        f"Dataset.objects.filter(slug={dataset.slug!r}).update(guidelines='# Rules\\nName **shapes**.')"
    )
    author.set_viewport_size({"width": 360, "height": 740})
    author.goto("/")
    is_sound(author)
    press(author, "Inbox", "link")
    expect(author.locator(".inbox li").first).to_contain_text(SCRIPT)
    is_sound(author)
    press(author, "rev answered a flag", "link")
    author.get_by_label("Mention someone").select_option("ada")
    author.keyboard.type("see this")
    press(author, "Comment")
    expect(author.locator("#thread .text")).to_have_text(["Is it a car?", SCRIPT, "@ada see this"])
    author.get_by_label("A new caption").fill("A car on a road.")
    press(author, "Add the caption")
    assert dataset.captions() == {"1.jpg": ["A car on a road."]}
    is_sound(author)
    author.goto(dataset.editor)
    expect(author.locator("#changes ins")).to_have_text("**shapes**.")
    admin_page.goto("/inbox/")
    expect(admin_page.get_by_role("link", name="ann mentioned you")).to_be_visible()


def test_a_blind_comparison_is_judged_by_keyboard(site, scenes, open_page, admin_page):
    dataset = scenes(images=2, captions_per_image=1)
    site.python(
        f"dataset = Dataset.objects.get(slug={dataset.slug!r})\n"
        "dataset.images.update(split='test', caption_count=1, free_slots=0)\n"
        "file = dataset.evaluations.create(split='val', source='file', label='Robot', references_hash='x')\n"
        "for image in dataset.images.all():\n"
        "    image.captions.create(text='By a person.', origin='imported')\n"
        f"    file.images.create(image=image, caption={SCRIPT!r}, references=[], statistics={{}}, score=0)"
    )
    admin_page.goto(f"{dataset.url}comparisons/")
    admin_page.get_by_label("Human reference").check()
    admin_page.get_by_label("Robot").check()
    is_sound(admin_page)
    press(admin_page, "Start")
    site.python(
        "from worker.runner import run_job; run_job(Job.objects.filter(kind='comparison').first().pk)"
    )

    for name in "ann", "rev":
        page = open_page(site, name)
        page.goto(dataset.url)
        page.locator("#attention").get_by_role("link", name="Judge").click()
        for done in range(2):
            expect(page.locator("#tally")).to_contain_text(f"{done} judged")
            expect(page.get_by_role("button", name="It is a tie")).to_be_enabled()
            if not done:
                is_sound(page)
            page.keyboard.type("w1" if "By a person." in page.locator("#left").inner_text() else "q2")
        expect(page.get_by_text("You have judged everything")).to_be_visible()
    page.wait_for_load_state()
    page.keyboard.press("b")
    expect(page.get_by_role("button", name="It is a tie")).to_be_enabled()
    page.keyboard.press("t")
    expect(page.get_by_text("You have judged everything")).to_be_visible()

    admin_page.reload()
    expect(admin_page.locator("#standings tbody tr").first).to_contain_text(
        "Human reference 88%", use_inner_text=True
    )
    expect(admin_page.locator("#standings tbody tr").last.locator("td").nth(1)).to_contain_text("100%")
    is_sound(admin_page)
    with admin_page.expect_download() as download:
        admin_page.get_by_role("link", name="LaTeX").click()
    rows = download.value.path().read_text().splitlines()
    assert r"\textbf{87.5}" in next(row for row in rows if row.startswith("Human reference &"))


def test_the_viewer_steps_through_the_sorted_grid(site, scenes, open_page):
    dataset = scenes(images=3)
    dataset.write("ann", SCRIPT)
    page = open_page(site, "rev")
    page.goto(f"{dataset.url}images/")
    expect(page.get_by_label("File name")).to_be_hidden()
    assert page.locator(".tile").first.bounding_box()["y"] < 300
    page.get_by_label("Size of the thumbnails").select_option("small")
    with page.expect_navigation():
        page.get_by_label("Order").select_option("newest")
    expect(page.locator("#tiles")).to_have_attribute("data-size", "small")
    page.get_by_role("button", name="Filters").click()
    is_sound(page)
    page.get_by_role("link", name="3.jpg", exact=True).press("Enter")
    for key in "ArrowRight", "x", "ArrowRight", "ArrowRight":
        page.keyboard.press(key)
    expect(page.locator("#viewer-name")).to_have_text("1.jpg")
    expect(page.locator("#viewer-captions")).to_have_text(SCRIPT)
    is_sound(page)
    page.keyboard.press("Escape")
    expect(page.get_by_label("Select 2.jpg")).to_be_checked()
    expect(page.get_by_role("link", name="1.jpg", exact=True)).to_be_focused()
