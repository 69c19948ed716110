"""What a person has typed, ticked or chosen outlasts a reload, an expired sign-in and Back."""

from contextlib import closing

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from tests.chromium import sign_in
from tests.editor_site import PEOPLE, Site
from tests.editor_steps import at_image, open_editor, rewrite, submit
from tests.live import write_scenes

pytestmark = pytest.mark.browser

# It makes the rows that every route needs, and prints the address of each page.
PAGES = """
from types import SimpleNamespace
from django.urls import reverse
from datasets.claims.services.submissions import add_caption
from datasets.audit.services import CaptionRow, FindingDraft, record_findings
from datasets.imports.jobs import start_import
from datasets.imports.options import ImportParams, Options
from tests.test_permissions import ROUTES
from worker.runner import run_job

def load(**options):
    job = start_import(slug="d", params=ImportParams(Options(**options), path=SOURCE), foreground=True)
    run_job(job.pk)
    return job

load()
dataset = Dataset.objects.get()
Dataset.objects.update(review_percent=100)
dataset.members.set(User.objects.all())
ann = User.objects.get(username="ann")
admin = User.objects.create(username="boss", role="admin", password=ann.password)
image, flagged = dataset.images.filter(caption_count=0)
image.labels.create(name="car")
flagged.flags.create(user=ann, reason="Too dark.")
caption = add_caption(image=image, user=ann, text="A raod.")
typo = {"word": "raod", "correction": "road"}
row = CaptionRow(caption.pk, image.pk, caption.text)
found = FindingDraft("spelling", [image.pk], 1, "A typo.", [row], typo)
record_findings(dataset=dataset, kind="spelling", found=[found])
world = SimpleNamespace(dataset=dataset, image=image, caption=caption, annotator=ann, admin=admin)
pages = {
    route.name: reverse(route.name, args=route.arguments(world) if route.arguments else [])
    for route in ROUTES
    if "GET" in route.methods and route.least not in ("anyone", "nobody")
    if not route.name.startswith("api-")
}
pages["import-report"] = reverse("import-report", args=["d", load(dry_run=True).pk])
print(json.dumps(pages))
"""
# Two copies of one image. The one that a merge gives up has a caption that is too short.
COPIES = """
from datasets.audit.services import CaptionRow, FindingDraft, record_findings
kept, merged = dataset.images.order_by("id")
dataset.images.update(sha256=kept.sha256)
dataset.images.filter(pk=merged.pk).update(width=320, height=240)
short = CaptionRow(merged.captions.create(text="Short", origin="imported").pk, merged.pk, "Short")
for draft in (
    FindingDraft("duplicate", [kept.pk, merged.pk], 1, "The same."),
    FindingDraft("caption_length", [merged.pk], 1, "Too few words.", [short]),
):
    record_findings(dataset=dataset, kind=draft.kind, found=[draft])
"""
# Each form that changes something and has text boxes, as its place on the page and its boxes' names.
FORMS = """() => {
    const isText = (box) => box.name && ["textarea", "text", "number", "url", "email"].includes(box.type);
    return [...document.forms].map((form, place) => {
        const isKept = form.matches("[method=post], [hx-post]") && !form.matches("[data-no-draft]");
        return [place, isKept ? [...form.elements].filter(isText).map((box) => box.name) : []];
    }).filter(([, names]) => names.length);
}"""
BOXES = (
    "[...document.forms[place].elements].filter((box) => names.includes(box.name) && box.type != 'hidden')"
)
TYPE = f"""([place, names]) => {BOXES}.map((box, number) => {{
    box.value = box.type == "number" ? 4321 + number : `Typed {{{{ <b> ${{number}}`;
    box.dispatchEvent(new Event("input", {{ bubbles: true }}));
    return box.value;
}})"""
READ = f"([place, names]) => {BOXES}.map((box) => box.value)"
SEND = "(place) => Object.assign(document.forms[place], { noValidate: true }).requestSubmit()"


@pytest.fixture
def boss(site, open_page):
    site.python(
        "password = User.objects.get(username='ann').password\n"
        "User.objects.get_or_create(username='boss', role='admin', password=password)"
    )
    return open_page(site, "boss")


def test_every_form_keeps_its_text(tmp_path, sqlite_template, open_page):
    source = write_scenes(tmp_path / "source", captioned=5, bare=2)
    settings = {"MOCO_WEB_PROCESSES": "1", "MOCO_IMPORT_ROOTS": str(source)}
    with closing(Site(tmp_path, sqlite_template, **settings)) as server:
        server.python(PEOPLE)
        pages = server.python(f"SOURCE = {str(source)!r}\n{PAGES}")
        page = open_page(server.start("--no-workers"), "boss")
        page.on("dialog", lambda dialog: dialog.accept())
        tried = {}
        for name, url in pages.items():
            answer = page.request.get(url, max_redirects=0)
            if "text/html" not in answer.headers.get("content-type", "") or "<form" not in answer.text():
                continue
            page.goto(url)
            for form in page.evaluate(FORMS):
                address = page.locator("form").nth(form[0]).get_attribute("action") or url
                if tried.setdefault((address, *form[1]), name) != name:
                    continue  # Several addresses show the same page.
                typed = page.evaluate(TYPE, form)
                page.reload()
                assert page.evaluate(READ, form) == typed, (name, form)
                page.context.clear_cookies(name="moco_session")
                page.evaluate(SEND, form[0])
                sign_in(page, "boss")
                assert (page.url, page.evaluate(READ, form)) == (server.url + url, typed), (name, form)
    wanted = {
        "home",
        "snapshots",
        "leaderboard",
        "image",
        "flagged",
        "review",
        "audit",
        "labels",
        "train",
        "import-report",
        "dataset-settings",
    }
    assert wanted <= set(tried.values()) and len(tried) >= 20, tried


def test_text_that_was_saved_or_discarded_does_not_come_back(site, scenes, open_page):
    dataset = scenes(images=1, distinct_authors=False)
    page = open_page(site, "ann")
    page.goto(f"/images/{dataset.write('rev', 'First.')['image']}/")
    caption = page.get_by_label("A new caption")
    comment = page.get_by_label("Your comment")
    caption.fill("Second.")
    comment.fill("Not sent.")
    page.get_by_role("button", name="Add the caption").click()
    expect(page.get_by_text("The caption is added.")).to_be_visible()
    expect(comment).to_have_value("Not sent.")
    expect(caption).to_have_value("")
    page.get_by_role("button", name="Discard").click()
    page.reload()
    assert (caption.input_value(), comment.input_value()) == ("", "")
    assert dataset.captions() == {"1.jpg": ["First.", "Second."]}


def test_a_job_that_ends_does_not_wipe_the_upload_form(site, scenes, boss):
    dataset = scenes(images=1)
    site.python(
        f"dataset = Dataset.objects.get(slug={dataset.slug!r})\n"
        "job = Job.objects.create(kind='evaluate', title='Evaluate', scope=dataset.slug, foreground=True)\n"
        "dataset.evaluations.create(split='test', label='Retrieval', job=job)"
    )
    boss.goto(reverse("leaderboard", args=[dataset.slug]))
    boss.locator("#file").set_input_files({"name": "ours.json", "mimeType": "text/plain", "buffer": b"[]"})
    site.python(f"Job.objects.filter(scope={dataset.slug!r}).update(status='cancelled')")
    expect(boss.get_by_text("This job has ended.")).to_be_visible()
    assert boss.locator("#file").input_value().endswith("ours.json")


def test_after_back_a_page_does_what_it_shows(scenes, boss):
    dataset = scenes(images=2)
    boss.goto(f"{dataset.url}models/train/?method=clipcap")
    boss.locator("[name=method][value=capdec]").click()
    boss.wait_for_url("**method=capdec*")
    boss.go_back()
    expect(boss.locator("[name=method][value=clipcap]")).to_be_checked()

    boss.goto(f"{dataset.url}images/")
    boss.get_by_label("Select 1.jpg").check()
    boss.get_by_role("link", name="Datasets", exact=True).click()
    boss.wait_for_url(lambda url: "/images/" not in url)
    boss.go_back()
    expect(boss.get_by_label("Select 1.jpg")).to_be_checked()
    expect(boss.get_by_role("button", name="Exclude", exact=True)).to_be_enabled()


def test_captions_that_the_browser_kept_are_sent_from_any_page(site, scenes, editor):
    dataset = scenes()
    page = editor(dataset)
    page.route("**/submit/", lambda route: route.abort())
    rewrite(page, "Kept for later.")
    submit(page)
    expect(page.locator("#status")).to_contain_text("1 kept")
    page.goto("about:blank")
    page.unroute("**/submit/")
    page.goto("/")
    expect(page.get_by_text("has now been sent")).to_be_visible()
    assert dataset.captions() == {"1.jpg": ["Kept for later."]}


def test_the_box_takes_typing_after_an_image_was_taken_off_the_screen(site, scenes, editor):
    dataset = scenes()
    page = editor(dataset)
    rewrite(page, "Half a")
    site.python(f"Image.objects.filter(dataset__slug={dataset.slug!r}, name='1.jpg').update(excluded=True)")
    expect(page.locator("#withdrawn")).to_be_visible()
    at_image(page, "2.jpg")
    page.keyboard.type(" sentence")
    # On a busy machine the first key comes before this event, so nothing may wait for it.
    page.evaluate("addEventListener('close', (event) => event.stopImmediatePropagation(), true)")
    page.get_by_role("button", name="Go on").click()
    expect(page.locator("#text")).to_be_focused()
    page.keyboard.type(" It rains.", delay=20)
    expect(page.locator("#text")).to_have_value("A road in scene 2. It rains.")


def test_skip_says_that_it_deletes_a_returned_caption(site, scenes, open_page):
    dataset = scenes(images=1)
    caption = dataset.write("ann", "One.")
    decision = {"version": 1, "action": "return", "note": "More."}
    site.request("POST", f"/api/v1/captions/{caption['id']}/decide/", decision, site.tokens["rev"])
    page = open_editor(open_page(site, "ann"), dataset, claims=1)
    page.get_by_role("button", name="Skip", exact=True).click()
    expect(page.locator("#pass")).to_contain_text("Skipping deletes your returned caption")


def test_escape_leaves_a_flags_answer_as_it_is(site, scenes, open_page):
    dataset = scenes(images=1)
    site.python(
        f"image = Image.objects.get(dataset__slug={dataset.slug!r})\n"
        "image.flags.create(user=User.objects.get(username='ann'), reason='Dark.')"
    )
    page = open_page(site, "rev")
    page.goto(reverse("flagged", args=[dataset.slug]))
    page.keyboard.type("eIt is night.")
    page.keyboard.press("Escape")
    expect(page.locator(".decision")).to_be_focused()
    expect(page.get_by_label("Your answer")).to_have_value("It is night.")


def test_the_label_editor_keeps_unsaved_labels_and_still_notices_a_conflict(site, scenes, open_page):
    dataset = scenes(images=1)
    image = site.python(f"print(Image.objects.get(dataset__slug={dataset.slug!r}).pk)")
    page = open_page(site, "rev")
    page.on("dialog", lambda dialog: dialog.accept())
    name = page.get_by_label("Class of label 1")
    save = page.get_by_role("button", name="Save labels")
    page.goto(f"/images/{image}/")
    name.fill("van")
    page.reload()
    expect(name).to_have_value("van")
    page.get_by_role("button", name="Discard").click()
    page.reload()
    expect(name).to_have_value("<i>car</i>")

    name.fill("bus")
    page.context.clear_cookies(name="moco_session")
    save.click()
    expect(page.locator("#label-error")).to_contain_text("not saved")
    site.python(f"Label.objects.filter(image={image}).update(name='lorry')")
    page.reload()
    sign_in(page, "rev")
    save.click()
    expect(page.locator("#label-error")).to_contain_text("Someone else")
    save.click()
    expect(page.locator("#label-history")).to_contain_text("lorry → bus")
    expect(page.locator(".draft-note")).to_have_count(0)


def test_old_and_refused_pages_write_over_nothing(site, scenes, boss):
    dataset = scenes(images=2)
    find = f"dataset = Dataset.objects.get(slug={dataset.slug!r})\n"

    boss.goto(f"{dataset.url}labels/")
    newer = boss.context.new_page()
    newer.goto(boss.url)
    newer.get_by_label("Name of <i>car</i>").fill("jeep")
    with newer.expect_navigation():
        newer.get_by_role("button", name="Save").first.click()
    boss.get_by_label("Template").fill("Here is {labels}.")
    with boss.expect_navigation():
        boss.get_by_role("button", name="Save").first.click()
    expect(boss.locator("#preview")).to_contain_text("Here is a jeep.")

    site.python(find + "dataset.members.add(User.objects.get(username='boss'))")
    boss.goto(f"{dataset.url}settings/")
    boss.get_by_label("ann", exact=True).uncheck()
    with boss.expect_navigation():
        boss.get_by_role("button", name="Save settings").click()
    members = site.python(find + "print(json.dumps([user.username for user in dataset.members.all()]))")
    assert "boss" in members and "ann" not in members

    boss.goto(reverse("suggestions", args=[dataset.slug]))
    boss.locator("[name=endpoint_url]").fill(f"{site.url}/v1")
    boss.locator("[name=endpoint_key]").fill("sk-typed")
    boss.get_by_role("button", name="Save settings").click()
    expect(boss.get_by_text("Name the model")).to_be_visible()
    boss.locator("[name=endpoint_model]").fill("any")
    boss.get_by_role("button", name="Save settings").click()
    expect(boss.get_by_text("The settings are saved.")).to_be_visible()
    learning = find + "from captioning.models import Learning\n"
    assert site.python(learning + "print(json.dumps(Learning.of(dataset).endpoint_key))") == "sk-typed"
    assert "sk-typed" not in boss.content()

    site.python(find + COPIES)
    boss.goto(f"{dataset.url}audit/")
    copies = boss.locator(".finding", has_text="The same.")
    copies.locator("[data-key=f]").click()
    expect(copies).to_contain_text("fixed")
    boss.reload()
    card = boss.locator(".finding", has_text="Too few words.")
    expect(card.locator("[data-key=f]")).to_contain_text("Delete 1 caption")
    expect(card.locator("mark")).to_have_text("Short")
