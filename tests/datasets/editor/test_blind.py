"""An annotator reads nobody else's caption of a blind image."""

import pytest

from captioning.completion.jobs.steering import start_steering
from datasets.claims.services.editing import edit_caption
from datasets.claims.services.submissions import submit_claim
from datasets.core.services import change_settings
from datasets.models import Caption, Neighbourhood
from moco_common.errors import MocoError

pytestmark = pytest.mark.also_on_postgres

SECRET = "A zebra crosses."


@pytest.fixture
def blind(dataset, add_image, write, colleague):
    """A blind image in a split that completion learns from, with a colleague's caption."""
    change_settings(dataset=dataset, blind_splits=["train"])
    image = add_image(split="train")
    write(SECRET, colleague)
    return image


def test_no_page_or_route_shows_it(blind, dataset, write, annotator, reviewer, signed_in):
    write("My own words.")
    base, client = f"/datasets/{dataset.slug}/", signed_in(annotator)
    theirs = f"/captions/{Caption.objects.get(text=SECRET).pk}/"
    for address in [f"{base}images/", f"/api/v1{base}images/", blind.get_absolute_url()]:
        assert SECRET in signed_in(reviewer).get(address).text
        page = client.get(address).text
        assert SECRET not in page and "My own words." in page
    assert (client.get(theirs).status_code, signed_in(reviewer).get(theirs).status_code) == (403, 200)


def test_no_claim_or_hint_shows_it(blind, dataset, add_image, annotator, signed_in):
    sighted, client = add_image("In the open."), signed_in(annotator)
    Neighbourhood.objects.create(image=sighted, weights=[[blind.pk, 1]])
    sighted.suggestions.create(rank=0, text=SECRET, model="retrieval", source_caption=blind.captions.get().pk)
    url = f"/api/v1/datasets/{dataset.slug}/claims/?completion=true"
    answers = [client.post(url), client.post(url), client.get(f"/datasets/{dataset.slug}/caption/phrases/")]
    assert [SECRET in each.text for each in answers] == [False] * 3
    assert ["In the open." in each.text for each in answers] == [False, True, True]


@pytest.mark.parametrize("query", ["q=zebra", "words=3"])
def test_no_search_gives_it_away(query, blind, dataset, add_image, annotator, reviewer, signed_in):
    sighted, url = add_image("A zebra stands."), f"/datasets/{dataset.slug}/images/?{query}"
    assert signed_in(reviewer).get(url).context["images"] == [blind, sighted]
    client = signed_in(annotator)
    assert client.get(url).context["images"] == [sighted]
    assert [each["id"] for each in client.get(f"/api/v1{url}").json()["results"]] == [sighted.pk]


def test_a_ranked_search_does_not_give_it_away(
    blind, dataset, add_image, tiny_encoders, annotator, signed_in
):
    sighted = add_image("A zebra stands.")
    page = signed_in(annotator).get(f"/datasets/{dataset.slug}/images/?q=zebra&like={blind.pk}")
    assert page.context["images"] == [sighted]


def test_a_refused_repeat_does_not_give_it_away(blind, dataset, claim, annotator):
    change_settings(dataset=dataset, distinct_authors=False)
    caption, _ = submit_claim(claim=claim(), text=SECRET)
    for version, text in enumerate(["Other words.", SECRET], 1):
        edit_caption(caption=caption, user=annotator, expected_version=version, text=text)
    with pytest.raises(MocoError, match="already has that caption"):
        submit_claim(claim=claim(), text=SECRET)


def test_steering_does_not_find_it(blind, dataset, add_image, claim, tiny_encoders):
    add_image("A zebra stands."), add_image()
    held = [claim() for _ in range(3)][-1]
    job = start_steering(claim=held, text="zebra")
    job.refresh_from_db()
    assert [each["text"] for each in job.result["suggestions"]] == ["A zebra stands."]
