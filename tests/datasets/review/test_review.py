import pytest

from datasets.claims.selectors.queue import NoWork
from datasets.claims.services.submissions import submit_claim
from datasets.core.services import change_settings
from datasets.core.suggestions import SuggestionDraft, replace_suggestions
from datasets.edits.captions import history
from datasets.models import Caption, Origin
from datasets.review.records import team_stats
from datasets.review.selectors import waiting_captions
from datasets.review.services import approve_all, decide
from datasets.templatetags.dataset_tags import word_diff
from moco_common.errors import MocoError

pytestmark = pytest.mark.also_on_postgres


def test_returned_work_comes_first_and_keeps_its_slot(dataset, add_image, claim, write, reviewer, colleague):
    change_settings(dataset=dataset, captions_per_image=1)
    first, second = add_image(), add_image()
    caption = write("A cra.")
    decide(caption=caption, user=reviewer, version=1, action="return", note="Spelling.")
    assert claim(colleague).image == second

    rework = claim()
    assert (rework.image, rework.caption.note) == (first, "Spelling.")
    fixed, _ = submit_claim(claim=rework, text="A car.")
    assert [(each.text, each.status) for each in history(fixed)] == [
        ("A car.", "submitted"),
        ("A cra.", "returned"),
        ("A cra.", "submitted"),
    ]
    assert list(waiting_captions(dataset, reviewer, "sample")) == [caption]


def test_work_returned_to_someone_who_left_frees_its_slot(
    dataset, add_image, claim, write, annotator, reviewer, colleague
):
    change_settings(dataset=dataset, captions_per_image=1)
    image = add_image()
    decide(caption=write("A cra."), user=reviewer, version=1, action="return", note="Spelling.")
    assert claim(colleague) is NoWork.RETURNED
    dataset.members.remove(annotator)
    assert claim(colleague).image == image


@pytest.mark.parametrize("percent", [0, 20, 100])
def test_the_sample_is_the_datasets_share(percent, dataset, add_image, annotator, reviewer):
    image = add_image()
    Caption.objects.bulk_create(
        Caption(image=image, text=str(number), author=annotator, origin=Origin.TYPED) for number in range(100)
    )
    change_settings(dataset=dataset, review_percent=percent)
    assert waiting_captions(dataset, reviewer, "sample").count() == percent


def test_reviewers_see_imported_captions_but_not_their_own(dataset, add_image, write, reviewer):
    add_image("Imported.")
    own = write("Mine.", reviewer)
    assert [each.text for each in waiting_captions(dataset, reviewer, "all")] == ["Imported."]
    with pytest.raises(MocoError, match="Someone else"):
        decide(caption=own, user=reviewer, version=1, action="approve")


def test_approving_a_page_spares_what_changed_since(
    dataset, add_image, write, annotator, reviewer, signed_in
):
    add_image(), add_image()
    seen, changed = write("One."), write("Two.")
    signed_in(annotator).post(f"/captions/{changed.pk}/", {"version": 1, "text": "Unseen."})
    assert approve_all(dataset=dataset, user=reviewer, versions={seen.pk: 1, changed.pk: 1}) == (1, 1)
    assert dict(Caption.objects.values_list("text", "status")) == {"One.": "approved", "Unseen.": "submitted"}


def test_two_edits_of_one_caption_show_both_texts(add_image, write, annotator, reviewer, signed_in):
    add_image()
    url = f"/captions/{write('One.').pk}/"
    signed_in(reviewer).post(url, {"version": 1, "text": "The reviewer wrote this."})
    response = signed_in(annotator).post(url, {"version": 1, "text": "The author wrote this."})
    assert response.status_code == 409
    assert "The reviewer wrote this." in response.text and "The author wrote this." in response.text
    assert Caption.objects.get().text == "The reviewer wrote this."


def test_a_deleted_caption_can_be_restored(add_image, write, reviewer, signed_in):
    image = add_image()
    caption, client = write("One."), signed_in(reviewer)
    client.post(f"/captions/{caption.pk}/", {"version": 1, "text": "Two."})
    client.post(f"/captions/{caption.pk}/", {"version": 2, "delete": "1"})
    image.refresh_from_db()
    assert (image.caption_count, image.free_slots) == (0, 5)
    client.post(f"/captions/{caption.pk}/", {"version": 3, "restore": 1})
    caption.refresh_from_db()
    assert (caption.text, caption.status, caption.version) == ("One.", "submitted", 4)


def test_restoring_a_caption_cannot_repeat_one_written_since(
    add_image, write, reviewer, colleague, signed_in
):
    add_image()
    caption, client = write("One."), signed_in(reviewer)
    client.post(f"/captions/{caption.pk}/", {"version": 1, "delete": "1"})
    write("one", colleague)
    response = client.post(f"/captions/{caption.pk}/", {"version": 2, "restore": 1})
    assert response.status_code == 400 and "already has that caption" in response.text
    assert dict(Caption.objects.values_list("text", "status")) == {"One.": "deleted", "one": "submitted"}


def test_numbers_beyond_all_reason_are_turned_away(dataset, add_image, claim, annotator, reviewer, signed_in):
    add_image()
    body = {"text": "One.", "seconds": 1e308}
    response = signed_in(annotator).post(f"/api/v1/claims/{claim().pk}/submit/", body, "application/json")
    assert (response.status_code, list(response.json())) == (400, ["seconds", "detail"])
    page = signed_in(reviewer).post(
        f"/datasets/{dataset.slug}/review/", {"caption": "9" * 30 + ":1"}, follow=True
    )
    assert "Approved 0 captions." in page.text


def test_an_annotator_cannot_change_anothers_caption(add_image, write, colleague, signed_in):
    add_image()
    response = signed_in(colleague).post(f"/captions/{write('One.').pk}/", {"version": 1, "text": "Mine."})
    assert (response.status_code, Caption.objects.get().text) == (403, "One.")


def test_the_word_diff_escapes_text():
    assert word_diff("a <b> car", "a red car") == "a <del>&lt;b&gt;</del> <ins>red</ins> car"


def test_the_team_page_counts_pace_and_shares(dataset, add_image, write, reviewer, signed_in):
    images = [add_image("Imported.") for _ in range(4)]
    replace_suggestions(by_image={image.pk: [SuggestionDraft("A red car.", "retrieval")] for image in images})
    write("A red car.", seconds=2)
    write("A red car.", seconds=4)
    write("A red cart.", seconds=6)
    decide(caption=write("Trees.", seconds=40), user=reviewer, version=1, action="return", note="More.")
    team, people = team_stats(dataset)
    assert (list(people), team.captions, team.median_seconds) == (["annotator"], 4, 5)
    assert team.percentages == [50, 25, 25]
    assert team.outcomes == {"unreviewed": 3, "returned": 1}
    page = signed_in(reviewer).get(f"/datasets/{dataset.slug}/team/")
    assert (page.context["left"], page.context["days_left"]) == (13, 13 / 4)
