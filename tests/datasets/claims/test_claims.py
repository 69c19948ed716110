from datetime import timedelta

import pytest
from django.utils import timezone

from datasets.claims.selectors.queue import NoWork
from datasets.claims.services.assignments import assign_images
from datasets.claims.services.claims import renew_claims, skip_claim
from datasets.claims.services.submissions import amend_claim, submit_claim
from datasets.core.claims import end_claims
from datasets.core.services import change_settings
from datasets.core.suggestions import SuggestionDraft, replace_suggestions
from datasets.models import Caption, Claim, Origin
from datasets.review.services import decide, resolve_flags
from moco_common.errors import Conflict, MocoError

pytestmark = pytest.mark.also_on_postgres


def expire(claim):
    Claim.objects.filter(pk=claim.pk).update(expires_at=timezone.now() - timedelta(seconds=1))


def suggest(image, *texts):
    replace_suggestions(by_image={image.pk: [SuggestionDraft(text, "retrieval", 0.5) for text in texts]})


def test_the_api_claims_submits_and_repeats(dataset, add_image, annotator, signed_in):
    image = add_image()
    suggest(image, "A red car.")
    client = signed_in(annotator)

    claimed = client.post(f"/api/v1/datasets/{dataset.slug}/claims/")
    assert (claimed.status_code, claimed.json()["image"]["id"]) == (201, image.pk)
    assert claimed.json()["suggestions"][0]["text"] == "A red car."

    url = f"/api/v1/claims/{claimed.json()['id']}/submit/"
    first, again, other = (
        client.post(url, {"text": text}, "application/json") for text in ("A  car.\n", "A car.", "A bus.")
    )
    assert (first.status_code, again.status_code, other.status_code) == (201, 200, 409)
    assert first.json() == again.json()
    assert (other.json()["current"], other.json()["yours"]) == ("A car.", "A bus.")

    nothing = client.post(f"/api/v1/datasets/{dataset.slug}/claims/")
    assert (nothing.status_code, nothing.json()["id"]) == (200, None)
    assert "all that you may" in nothing.json()["reason"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"text": "  "}, "empty"),
        ({"text": "x" * 2001}, "2,000"),
        ({}, "required"),
        ({"text": "A car.", "seconds": "nan"}, "valid number"),
    ],
)
def test_a_bad_submit_names_its_cause_and_keeps_the_claim(
    body, cause, add_image, claim, annotator, signed_in
):
    add_image()
    held = claim()
    response = signed_in(annotator).post(f"/api/v1/claims/{held.pk}/submit/", body, "application/json")
    assert response.status_code == 400
    assert cause in response.text
    assert Claim.objects.get().state == Claim.State.OPEN


def test_each_end_of_the_queue_has_its_own_reason(dataset, add_image, claim, write, colleague, reviewer):
    assert claim() is NoWork.EMPTY
    change_settings(dataset=dataset, captions_per_image=2)
    add_image()
    write("One.")
    assert claim() is NoWork.DONE
    held = claim(colleague)
    assert claim(reviewer) is NoWork.CLAIMED
    assert claim(colleague) is NoWork.HOLDING
    submit_claim(claim=held, text="Two.")
    assert claim(reviewer) is NoWork.FINISHED


def test_a_person_alone_can_write_every_caption(dataset, add_image, claim, write):
    change_settings(dataset=dataset, distinct_authors=False)
    images = [add_image(), add_image()]
    written = [write(f"Caption {number}.").image_id for number in range(10)]
    assert written == [image.pk for image in images] * 5
    assert claim() is NoWork.FINISHED


def test_nobody_can_hoard_claims(add_image, claim, settings):
    settings.MOCO_MAX_OPEN_CLAIMS = 2
    for _ in range(3):
        add_image()
    assert [isinstance(claim(), Claim) for _ in range(2)] == [True, True]
    assert claim() is NoWork.LIMIT


def test_text_for_a_claim_that_ran_out_takes_a_free_slot(dataset, add_image, claim):
    image = add_image()
    held = claim()
    end_claims(claims=Claim.objects.all())
    assert submit_claim(claim=held, text="Still good.")[0].status == Caption.Status.SUBMITTED
    image.refresh_from_db()
    assert (image.caption_count, image.free_slots) == (1, 4)


def test_text_whose_slot_has_gone_is_kept_for_review(dataset, add_image, claim, write, colleague, reviewer):
    change_settings(dataset=dataset, captions_per_image=1)
    image = add_image()
    held = claim()
    expire(held)
    write("Theirs.", colleague)
    late, _ = submit_claim(claim=held, text="Mine.")
    image.refresh_from_db()
    assert (late.status, late.text, image.caption_count) == (Caption.Status.LATE, "Mine.", 1)

    decide(caption=late, user=reviewer, version=1, action="approve")
    image.refresh_from_db()
    assert image.caption_count == 2


def test_an_old_and_a_new_claim_never_put_one_person_twice_on_an_image(add_image, claim):
    image = add_image()
    old = claim()
    expire(old)
    new = claim()
    statuses = [submit_claim(claim=each, text=f"Claim {each.pk}.")[0].status for each in (old, new)]
    image.refresh_from_db()
    assert (statuses, image.free_slots) == (["submitted", "late"], 4)


def test_a_claim_never_takes_an_image_past_a_lowered_target(dataset, add_image, claim):
    add_image("Imported.")
    held = claim()
    change_settings(dataset=dataset, captions_per_image=1)
    held.dataset.refresh_from_db()
    assert submit_claim(claim=held, text="Mine.")[0].status == Caption.Status.LATE


def test_renewing_takes_back_only_slots_that_are_still_free(dataset, add_image, claim, annotator, colleague):
    change_settings(dataset=dataset, captions_per_image=1)
    add_image(), add_image()
    lost, free = claim(), claim()
    expire(lost), expire(free)
    assert claim(colleague).image == lost.image
    assert renew_claims(dataset=dataset, user=annotator, claim_ids=[lost.pk, free.pk]) == [free.pk]
    assert claim(colleague) is NoWork.CLAIMED


def test_each_slot_begins_from_a_different_suggestion(add_image, claim, write, colleague, reviewer):
    suggest(add_image(), "First.", "Second.", "Third.")
    write("First, with more.", started_from="First.")
    assert claim(colleague).suggestions[0]["text"] == "Second."
    offered = [(each["text"], each["taken"]) for each in claim(reviewer).suggestions]
    assert offered == [("Third.", False), ("First.", True), ("Second.", True)]


def test_a_repeat_is_neither_offered_nor_taken(add_image, claim):
    suggest(add_image("A red car."), "a red car", "A road.")
    held = claim()
    assert [each["text"] for each in held.suggestions] == ["A road."]
    with pytest.raises(MocoError, match="already has that caption"):
        submit_claim(claim=held, text="A RED  car")


def test_the_test_split_is_blind_by_default(add_image, claim, annotator, signed_in):
    image = add_image(split="test")
    suggest(image, "A hint.")
    assert claim().suggestions == []
    assert "A hint." not in signed_in(annotator).get(image.get_absolute_url()).text


@pytest.mark.parametrize(
    ("text", "started_from", "origin"),
    [
        ("A red car on a road", None, Origin.ACCEPTED),
        ("A blue car on a road.", None, Origin.EDITED),
        ("Trees beside water.", None, Origin.TYPED),
        ("A blue car on a road.", "", Origin.TYPED),
        ("Trees beside water.", "A red car on a road.", Origin.EDITED),
    ],
)
def test_a_caption_records_where_it_came_from(text, started_from, origin, add_image, write):
    suggest(add_image(), "A red car on a road.")
    caption = write(text, started_from=started_from)
    assert caption.origin == origin
    assert caption.suggestion_model == ("" if origin == Origin.TYPED else "retrieval")


def test_assigned_images_come_first_and_go_to_nobody_else(dataset, add_image, claim, annotator, colleague):
    first, assigned = add_image(), add_image()
    assign_images(images=dataset.images.filter(pk=assigned.pk), people=[annotator])
    assert claim().image == assigned
    assert claim(colleague).image == first
    assert isinstance(claim(colleague), NoWork)

    dataset.members.remove(annotator)
    assert claim(colleague).image == assigned


def test_a_skip_spares_one_person_and_a_flag_everyone(add_image, claim, colleague, reviewer):
    image = add_image()
    skip_claim(claim=claim())
    assert claim() is NoWork.DONE
    held = claim(colleague)
    for _ in range(2):
        skip_claim(claim=held, reason="Too dark.", flag=True)
    assert image.flags.count() == 1
    assert isinstance(claim(reviewer), NoWork)
    resolve_flags(image=image, exclude=False)
    assert claim(reviewer).image == image


def test_amending_never_overwrites_a_change_unseen(add_image, claim, reviewer):
    add_image()
    held = claim()
    submit_claim(claim=held, text="One.")
    for _ in range(2):
        caption = amend_claim(claim=held, text="Two.", previous="One.")
    assert caption.version == 2
    decide(caption=caption, user=reviewer, version=2, action="fix", text="Three.")
    with pytest.raises(Conflict) as conflict:
        amend_claim(claim=held, text="Four.", previous="Two.")
    assert conflict.value.details == {"current": "Three.", "yours": "Four."}
    assert amend_claim(claim=held, text="Four.", previous="Three.").status == Caption.Status.SUBMITTED


def test_spelling_knows_the_glossary_and_leaves_names_alone(dataset, annotator, signed_in):
    change_settings(dataset=dataset, glossary="quadcopter: drone")
    text = "Teh quadcopter's grey, gray, colour and color near a Sukhoi on a muddy raod, with a quadcopter."
    found = signed_in(annotator).post(f"/datasets/{dataset.slug}/caption/spelling/", {"text": text}).json()
    assert found == {"teh": "the", "raod": "road"}


def test_a_claim_taken_before_precaptioning_gets_suggestions_when_resumed(
    dataset, add_image, claim, annotator, signed_in
):
    early, offered = add_image(), add_image()
    suggest(offered, "A bus.")
    held, _ = claim(), claim()
    suggest(early, "A car.")
    suggest(offered, "A tram.")
    client = signed_in(annotator)

    resumed = client.get(f"/api/v1/datasets/{dataset.slug}/claims/").json()
    assert [each["suggestions"][0]["text"] for each in resumed] == ["A car.", "A bus."]
    submitted = client.post(f"/api/v1/claims/{held.pk}/submit/", {"text": "A car."}, "application/json")
    assert submitted.json()["origin"] == Origin.ACCEPTED
