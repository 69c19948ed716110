import pytest

from datasets.core.services import change_settings
from datasets.guidelines.selectors import Guidelines
from datasets.models import GuidelineReading
from datasets.templatetags.guidelines import markdown
from tests.api.test_routes import Api

pytestmark = pytest.mark.also_on_postgres


def test_people_read_the_guidelines_first_and_then_see_what_changed(
    dataset, add_image, annotator, admin, signed_in
):
    change_settings(dataset=dataset, guidelines="Name colours.\n\nCount cars.")
    api, path = Api(annotator), f"datasets/{dataset.slug}/guidelines/"

    def is_let_in():
        return "I have read them" not in signed_in(annotator).get(f"/datasets/{dataset.slug}/caption/").text

    assert not is_let_in()
    api("POST", f"{path}read/", 204, version=(version := api("GET", path)["version"]))
    assert is_let_in()
    change_settings(dataset=dataset, guidelines="Name colours.\n\nCount trucks.")
    assert (api("GET", path)["changes"], is_let_in()) == ([["Count cars.", "Count trucks."]], False)
    api("POST", f"{path}read/", 409, version=version)

    image = add_image(split="train")
    Api(admin)("POST", f"images/{image.pk}/examples/", 201, good="Two trucks.", bad="Stuff.")
    assert [each["good"] for each in api("GET", path)["examples"]] == ["Two trucks."]
    change_settings(dataset=dataset, blind_splits=["train"])
    assert api("GET", path)["examples"] == []
    assert "blind" in Api(admin)("POST", f"images/{image.pk}/examples/", 400, good="More.")["detail"]


def test_markdown_is_rendered_and_html_stays_text():
    html = markdown(
        "# Rules\n**Do** <script>alert(1)</script> [x](javascript:alert(1)) ![y](http://localhost/y.png)"
    )
    assert "<h3>Rules</h3>" in html and "<strong>Do</strong> &lt;script&gt;alert(1)" in html
    assert not any(each in html for each in ("<script", "<img", 'href="javascript'))


def test_one_changed_line_among_many_alike_is_the_only_change():
    half = "Be brief.\nBe kind.\n" * 225
    guidelines = Guidelines(
        f"{half}Count vans.\n{half}", [], GuidelineReading(text=f"{half}Count cars.\n{half}")
    )
    assert guidelines.changes == [("Count cars.", "Count vans.")]
