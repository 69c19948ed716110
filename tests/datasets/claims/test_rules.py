"""The queue's rules hold after an image is claimed, and no work gets stuck."""

from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from datasets.bulk.jobs import run_bulk_action
from datasets.claims.selectors.queue import NoWork
from datasets.claims.services.assignments import assign_images
from datasets.claims.services.claims import resumed_claims, skip_claim
from datasets.claims.services.editing import edit_caption
from datasets.claims.services.submissions import submit_claim
from datasets.core.claims import end_claims
from datasets.core.services import change_settings
from datasets.core.suggestions import SuggestionDraft, replace_suggestions
from datasets.models import Caption, Claim, Flag, Origin
from datasets.review.records import team_stats
from datasets.review.services import decide, resolve_flags
from moco_common.errors import MocoError

pytestmark = pytest.mark.also_on_postgres


@pytest.fixture(params=["flagged", "assigned", "excluded", "blind"])
def withdrawn(request, dataset, add_image, claim, colleague, reviewer):
    """The annotator's claim, and the word for what has happened to its image since."""
    image, held = add_image(), claim()
    if request.param == "flagged":
        skip_claim(claim=claim(colleague), reason="Distressing.", flag=True)
    elif request.param == "assigned":
        assign_images(images=dataset.images.all(), people=[colleague])
    else:
        action, options = ("exclude", {}) if request.param == "excluded" else ("move", {"split": "test"})
        run_bulk_action(dataset=dataset, user=reviewer, action=action, options=options, image_ids=[image.pk])
    return held, request.param


def test_a_withdrawn_claim_is_not_resumed(withdrawn, dataset, annotator):
    assert resumed_claims(dataset=dataset, user=annotator) == []
    assert dataset.images.get().free_slots == 5


def test_a_withdrawn_claim_is_not_renewed_and_the_reason_is_given(withdrawn, dataset, annotator, signed_in):
    (held, word), client = withdrawn, signed_in(annotator)
    url = f"/api/v1/datasets/{dataset.slug}/claims/renew/"
    assert client.get(url).json() == {"claim_ids": []}
    answer = client.post(url, {"claim_ids": [held.pk]}, "application/json").json()
    assert (answer["claim_ids"], answer["withdrawn"][0]["id"]) == ([], held.pk)
    assert word in answer["withdrawn"][0]["reason"]


def test_text_for_a_withdrawn_claim_is_kept_and_does_not_count(withdrawn, dataset):
    caption, _ = submit_claim(claim=withdrawn[0], text="Typed before.")
    image = dataset.images.get()
    assert (caption.text, caption.status) == ("Typed before.", Caption.Status.LATE)
    assert (image.caption_count, image.free_slots) == (0, 5)


def test_a_claim_stands_when_it_was_taken_blind_or_is_assigned_to_its_holder(
    dataset, add_image, claim, annotator
):
    add_image(split="test")
    held = claim()
    assign_images(images=dataset.images.all(), people=[annotator])
    assert resumed_claims(dataset=dataset, user=annotator) == [held]
    assert submit_claim(claim=held, text="Mine.")[0].status == Caption.Status.SUBMITTED


def test_a_flagged_image_leaves_the_list_of_recent_captions(
    dataset, add_image, claim, write, annotator, colleague, signed_in
):
    image, client = add_image(), signed_in(annotator)
    url = f"/api/v1/datasets/{dataset.slug}/claims/?state=submitted"
    write("A road.")
    skip_claim(claim=claim(colleague), reason="Distressing.", flag=True)
    assert client.get(url).json() == []
    resolve_flags(image=image, exclude=False)
    assert [each["caption"]["text"] for each in client.get(url).json()] == ["A road."]


def test_a_team_of_two_finishes_after_a_flag(dataset, add_image, claim, write, colleague):
    change_settings(dataset=dataset, captions_per_image=2)
    image = add_image()
    skip_claim(claim=claim(), reason="Too dark.", flag=True)
    resolve_flags(image=image, exclude=False)
    write("One."), write("Two.", colleague)
    assert claim() is NoWork.FINISHED


def test_the_migration_returns_images_that_were_put_back_before(add_image, claim):
    put_back, _ = add_image(), add_image()
    for _ in range(2):
        skip_claim(claim=claim(), reason="Too dark.", flag=True)
    Flag.objects.filter(image=put_back).update(resolved_at=timezone.now())
    import_module("datasets.migrations.0005_withdrawals_and_selections").return_images_to_their_flaggers(
        apps, None
    )
    assert (claim().image, claim()) == (put_back, NoWork.HOLDING)


def test_assigning_an_image_overrules_a_skip(dataset, add_image, claim, annotator):
    image = add_image()
    skip_claim(claim=claim())
    assign_images(images=dataset.images.all(), people=[annotator])
    assert claim().image == image


@pytest.fixture
def returned(dataset, add_image, write, reviewer):
    change_settings(dataset=dataset, captions_per_image=1)
    add_image()
    return decide(caption=write("A cra."), user=reviewer, version=1, action="return", note="Spelling.")


def test_skipping_a_returned_caption_frees_its_slot(returned, claim, colleague):
    skip_claim(claim=claim())
    assert claim() is NoWork.DONE
    assert claim(colleague).image == returned.image


def test_a_returned_caption_waits_while_its_image_is_flagged(returned, claim):
    skip_claim(claim=claim(), reason="Distressing.", flag=True)
    assert claim() is NoWork.DONE
    resolve_flags(image=returned.image, exclude=False)
    assert claim().caption == returned


def test_a_returned_caption_that_was_deleted_is_not_handed_out(returned, dataset, claim, annotator, reviewer):
    rework = claim()
    decide(caption=returned, user=reviewer, version=2, action="delete")
    assert resumed_claims(dataset=dataset, user=annotator) == []
    with pytest.raises(MocoError, match="was deleted"):
        submit_claim(claim=rework, text="A car.")
    assert claim().caption is None


def test_claimed_by_others_is_said_only_when_someone_holds_a_claim(
    returned, dataset, add_image, claim, colleague, reviewer
):
    assert claim(colleague) is NoWork.RETURNED
    submit_claim(claim=claim(), text="A car.")
    assign_images(images=dataset.images.filter(pk=add_image().pk), people=[reviewer])
    assert claim(colleague) is NoWork.ASSIGNED
    claim(reviewer)
    assign_images(images=dataset.images.all(), people=[])
    assert claim(colleague) is NoWork.CLAIMED


def test_restoring_a_caption_whose_slot_has_gone_warns_and_does_not_count(
    returned, write, colleague, reviewer, signed_in
):
    decide(caption=returned, user=reviewer, version=2, action="delete")
    write("Theirs.", colleague)
    page = signed_in(reviewer).post(f"/captions/{returned.pk}/", {"version": 3, "restore": 1}, follow=True)
    assert "has no slot for this caption" in page.text
    assert dict(Caption.objects.values_list("text", "status")) == {"A cra.": "late", "Theirs.": "submitted"}


def test_a_late_caption_is_still_late_after_rework(dataset, add_image, claim, write, colleague, reviewer):
    change_settings(dataset=dataset, captions_per_image=1)
    add_image()
    held = claim()
    end_claims(claims=Claim.objects.all())
    write("Theirs.", colleague)
    late, _ = submit_claim(claim=held, text="Mine.")
    decide(caption=late, user=reviewer, version=1, action="return", note="More.")
    assert submit_claim(claim=claim(), text="Mine, with more.")[0].status == Caption.Status.LATE
    assert dataset.images.get().caption_count == 1


def test_a_reviewers_edit_keeps_the_return_comment(returned, claim, reviewer):
    edit_caption(caption=returned, user=reviewer, expected_version=2, text="A cra on a road.")
    assert claim().caption.note == "Spelling."


def test_only_the_authors_own_edit_counts_as_theirs(dataset, add_image, write, annotator, reviewer):
    replace_suggestions(by_image={add_image().pk: [SuggestionDraft("A car.", "retrieval")]})
    caption = decide(caption=write("A car."), user=reviewer, version=1, action="fix", text="A bus.")
    assert team_stats(dataset)[1]["annotator"].origins == {Origin.ACCEPTED: 1}
    edit_caption(caption=caption, user=annotator, expected_version=2, text="A red bus.")
    assert team_stats(dataset)[1]["annotator"].origins == {Origin.EDITED: 1}


def test_a_page_opened_by_someone_else_is_refused(dataset, add_image, annotator, colleague, signed_in):
    add_image()
    url, client = f"/api/v1/datasets/{dataset.slug}/claims/", signed_in(colleague)
    refused = client.post(url, headers={"X-Expected-User": str(annotator.pk)})
    assert (refused.status_code, refused.json()["signed_in"]) == (403, "colleague")
    assert client.post(url, headers={"X-Expected-User": str(colleague.pk)}).status_code == 201
