import pytest
from playwright.sync_api import expect

from datasets.demo.scenes import draw_scene

pytestmark = pytest.mark.browser


@pytest.fixture
def page(site, open_page):
    """An admin's page."""
    site.python(
        "password = User.objects.get(username='ann').password\n"
        "User.objects.get_or_create(username='boss', role='admin', password=password)"
    )
    return open_page(site, "boss")


def test_a_double_click_or_a_second_sending_makes_one_dataset(site, page):
    page.get_by_label("Name of a new dataset").fill("Clicked twice")
    with page.expect_request(lambda request: request.method == "POST") as sent:
        page.get_by_role("button", name="Create dataset").dblclick()
    page.wait_for_url("**/import/")
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert page.request.post("/", data=sent.value.post_data, headers=headers).url == page.url
    assert site.python("print(Dataset.objects.filter(name='Clicked twice').count())") == 1


def test_changing_the_method_asks_before_it_resets_edited_settings(scenes, page):
    page.goto(f"{scenes(images=1).url}models/train/?method=clipcap")
    page.get_by_text("All settings").click()
    epochs, other, asked = page.locator("[name=epochs]"), page.locator("[name=method][value=capdec]"), []
    epochs.fill("77")
    page.once("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    other.click()
    assert asked == [
        f"This resets the settings that you edited: {page.inner_text('[for=id_epochs]')}. Go on?"
    ]
    expect(epochs).to_have_value("77")
    expect(other).not_to_be_checked()
    page.once("dialog", lambda dialog: dialog.accept())
    other.click()
    page.wait_for_url("**method=capdec*")
    page.locator("[name=method][value=clipcap]").click()  # With nothing edited, nothing is asked.
    page.wait_for_url("**method=clipcap*")


def test_an_import_page_from_the_back_forward_cache_can_upload_again(scenes, page):
    page.goto(f"{scenes(images=0).url}import/")
    first = page.locator("#upload [name=upload]").input_value()
    # Playwright turns the cache off. Staying on the page after an upload leaves it as the cache would.
    page.evaluate("document.getElementById('upload').submit = () => (document.body.id = 'left'); null")
    file = {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": draw_scene(1).jpeg}
    page.locator("#choosers input:not([webkitdirectory])").first.set_input_files(file)
    expect(page.locator("#left")).to_be_attached()
    page.evaluate("dispatchEvent(new PageTransitionEvent('pageshow', { persisted: true }))")
    expect(page.locator("#choosers")).to_be_visible()
    assert page.locator("#upload [name=upload]").input_value() != first
