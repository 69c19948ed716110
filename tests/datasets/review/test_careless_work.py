"""Attention checks, people's records, the risk order, and sending a person's work back."""

import pytest
from django.utils import timezone

from datasets.activity.jobs import undo
from datasets.audit.services import CaptionRow
from datasets.audit.text_checks import alike_captions
from datasets.claims.services.submissions import amend_claim, submit_claim
from datasets.core import counts
from datasets.core.progress import image_counts, progress_by_split, total_progress
from datasets.core.services import change_settings
from datasets.deletion.services import purge_image
from datasets.editor.serializers import claim_payload
from datasets.models import Caption, CaptionFit, Claim, Origin, Suggestion
from datasets.review.records import team_stats
from datasets.review.services import decide
from datasets.statistics.selectors import Statistics
from datasets.team.services import send_back_work
from moco_common.errors import Conflict, MocoError
from tests.api.test_routes import Api

pytestmark = pytest.mark.also_on_postgres
SCENES = ["A brown dog swims across some lake.", "Three cyclists climb a steep mountain road."]


@pytest.fixture
def suggested(dataset, add_image):
    """Adds images that are by turns of two unlike scenes, each with a suggestion."""

    def add(count, **settings):
        change_settings(dataset=dataset, **settings)
        for number in range(count):
            image = add_image(sha256=f"{number:064}")
            image.suggestions.create(rank=0, text=SCENES[number % 2], model="retrieval")

    return add


def next_check(claim):
    while not (held := claim()).decoy:
        submit_claim(claim=held, text="Mine.")  # too short to become a decoy itself
    return held


def test_an_accepted_decoy_counts_against_the_person_and_is_never_stored(dataset, suggested, claim):
    suggested(10, check_every=4)
    held = next_check(claim)
    (real,) = held.image.suggestions.values_list("text", flat=True)
    assert {claim_payload(held)["prefill"], real} == set(SCENES)
    for _ in range(2):
        with pytest.raises(Conflict, match="attention check"):
            submit_claim(claim=held, text=held.decoy.replace(".", " !"))
    held.image.refresh_from_db()
    assert (held.image.free_slots, held.image.captions.count()) == (dataset.captions_per_image, 0)
    assert team_stats(dataset)[1]["annotator"].checks == {"failed": 1}


@pytest.mark.parametrize("answer", ["{} It is a sunny day, and some birds fly past.", "Look: {}", "{:.21}"])
def test_a_decoy_with_words_added_or_dropped_still_fails(suggested, claim, answer):
    suggested(10, check_every=4)
    held = next_check(claim)
    with pytest.raises(Conflict, match="attention check"):
        submit_claim(claim=held, text=answer.format(held.decoy))


def test_a_decoy_has_its_own_marks_and_thumbnail_in_the_real_suggestions_place(dataset, suggested, claim):
    suggested(10, check_every=4)
    lent = dataset.images.last().captions.create(text="Lent.", origin="imported")
    for end, scene in enumerate(SCENES, start=3):
        doubts = [{"start": 0, "end": end, "alternatives": [], "clause": None}]
        values = {"doubts": doubts, "ending": f" {end}", "confidence": 0.75, "log_odds": 1}
        Suggestion.objects.filter(text=scene).update(source_caption=lent.pk, **values)
    held = next_check(claim)
    (shown,) = claim_payload(held)["suggestions"]
    end = 3 + SCENES.index(held.decoy)
    assert (shown["doubts"][0]["end"], shown["ending"], shown["verdict"]) == (end, f" {end}", "often true")
    assert shown["source_url"] == f"/images/{held.decoy_from}/thumb.jpg"


def test_a_decoy_has_no_underline_beside_a_verdict_that_never_has_one(dataset, suggested, claim):
    suggested(10, check_every=4)
    doubts = [{"start": 0, "end": 3, "alternatives": [], "clause": None}]
    Suggestion.objects.update(doubts=doubts, confidence=0.75, log_odds=1)
    sure = {"doubts": [], "confidence": 0.95}
    for image in dataset.images.order_by("id"):
        image.suggestions.update(**sure)
        held = claim()
        if held.decoy:
            break
        submit_claim(claim=held, text="Mine.")
        image.suggestions.update(doubts=doubts, confidence=0.75)
    (shown,) = claim_payload(held)["suggestions"]
    assert (shown["text"], shown["verdict"], shown["doubts"]) == (held.decoy, "usually true", [])


def test_a_replaced_decoy_passes_but_cannot_be_amended_back_in(dataset, suggested, claim):
    suggested(10, check_every=4)
    held = next_check(claim)
    submit_claim(claim=held, text="What I really see.")
    assert team_stats(dataset)[1]["annotator"].checks == {"passed": 1}
    with pytest.raises(Conflict, match="attention check"):
        amend_claim(claim=held, text=held.decoy, previous="What I really see.")
    assert not Caption.objects.filter(text=held.decoy).exists()


def test_a_decoy_never_comes_from_a_blind_image_and_goes_with_a_purged_one(
    dataset, suggested, add_image, claim
):
    for number in range(5):
        add_image("Secret purple balloons float above.", split="test", sha256=f"{number:a>64}")
    dataset.images.update(queue_position=1)
    suggested(10, check_every=4)
    held = next_check(claim)
    assert held.decoy in SCENES
    purge_image(image=dataset.images.get(pk=held.decoy_from))
    assert Claim.objects.filter(pk=held.pk).values_list("decoy", "attention").get() == ("", "")


def test_checks_are_off_by_default_and_cannot_come_too_often(dataset, suggested, write):
    suggested(8)
    for number in range(8):
        write(f"Caption {number}.")
    assert not Claim.objects.exclude(attention="").exists()
    with pytest.raises(MocoError, match="at most once in 4"):
        change_settings(dataset=dataset, check_every=2)


def test_only_the_person_who_accepts_everything_is_flagged(
    dataset, suggested, claim, write, colleague, reviewer
):
    suggested(22)
    for number in range(22):
        held = claim()
        submit_claim(claim=held, text=claim_payload(held)["prefill"], seconds=1)
        write(f"Something else entirely, number {number}.", colleague, seconds=20)
    people = {
        each["username"]: each for each in Api(reviewer)("GET", f"datasets/{dataset.slug}/team/")["results"]
    }
    assert people["colleague"]["concerns"] == []
    assert people["annotator"]["concerns"] == [
        "Left the suggestion unchanged in 100% of captions, against 0% for the others.",
        "Takes 1.0 seconds for a caption, against 20.0 for the others.",
    ]
    assert people["annotator"]["outcomes"] == {"unreviewed": 22}
    (todo,) = Api(reviewer)("GET", "inbox/")["waiting"]
    assert todo["text"].startswith("annotator may be working carelessly.")
    assert Statistics(dataset).agreement() == []


def test_review_goes_by_risk_and_narrows_to_an_author_or_batch(
    dataset, suggested, write, colleague, reviewer, signed_in
):
    suggested(3, review_percent=100)
    sound, untouched, hasty = (
        write("Sound.", seconds=30),
        write(SCENES[1], seconds=30),
        write("Hasty.", seconds=1),
    )
    misfit = write("Of another image.", colleague, seconds=30)
    for caption in sound, untouched, hasty, misfit:
        CaptionFit.objects.create(caption=caption, version=1, score=0.1 if caption == misfit else 1.0)
    api, path = Api(reviewer), f"datasets/{dataset.slug}/review/"
    ranked = api("GET", f"{path}riskiest/")["results"]
    assert [each["id"] for each in ranked] == [misfit.pk, hasty.pk, untouched.pk, sound.pk]
    assert [each["risks"][0] for each in ranked] == [
        "poor fit",
        "very fast",
        "suggestion unchanged",
        "new author",
    ]
    page = signed_in(reviewer).get(f"/{path}?order=risk")
    assert page.context["images"] == [misfit.image, hasty.image, untouched.image]
    assert [each["id"] for each in api("GET", f"{path}?author=colleague")["results"]] == [misfit.pk]
    batch = dataset.batches.create(name="Second", job_id=0)
    dataset.images.filter(pk=hasty.image_id).update(batch_id=batch.pk)
    assert signed_in(reviewer).get(f"/{path}?batch={batch.pk}").context["waiting"] == {hasty.pk}
    assert api("GET", f"{path}?author=nobody", 400)["detail"] == "This dataset has no such author."


def test_all_unreviewed_work_goes_back_in_one_undoable_step(
    dataset, suggested, write, annotator, colleague, reviewer
):
    suggested(3)
    captions = [write("One."), write("Two."), write("Three."), write("Theirs.", colleague)]
    decide(caption=captions[0], user=reviewer, version=1, action="approve")

    def statuses():
        return list(Caption.objects.order_by("id").values_list("status", flat=True))

    activity = send_back_work(dataset=dataset, author=annotator, user=reviewer, note="Look again.")
    assert statuses() == ["approved", "returned", "returned", "submitted"]
    with pytest.raises(MocoError, match="no unreviewed captions"):
        send_back_work(dataset=dataset, author=annotator, user=reviewer, note="Look again.")
    undo(activity=activity, user=reviewer)
    assert statuses() == ["approved", "submitted", "submitted", "submitted"]
    assert team_stats(dataset)[1]["annotator"].outcomes == {"approved": 1, "unreviewed": 2}


def test_a_caption_added_on_the_image_page_takes_a_slot(dataset, suggested, annotator, colleague):
    suggested(1, captions_per_image=1)
    path = f"images/{dataset.images.get().pk}/captions/"
    assert Api(annotator)("POST", path, 201, text=SCENES[0])["origin"] == Origin.ACCEPTED
    assert "Every slot" in Api(colleague)("POST", path, 400, text="Another.")["detail"]
    assert dataset.images.values_list("caption_count", "free_slots").get() == (1, 0)


def test_captions_that_all_say_one_thing_are_found():
    alike = [
        "A brown dog swims in a lake.",
        "The brown dog swims in the lake.",
        "A big brown dog swims in a lake.",
    ]
    varied = [*alike[:2], "A wet retriever fetches a stick."]
    rows = [
        CaptionRow(3 * image + at, image, text)
        for image, own in enumerate([alike, varied])
        for at, text in enumerate(own)
    ]
    (finding,) = alike_captions(rows)
    assert (finding.image_ids, [each.id for each in finding.captions]) == ([0], [1, 2])


def test_a_large_dataset_answers_from_its_last_count(dataset, suggested, write, monkeypatch):
    monkeypatch.setattr(image_counts, "max_images", 1)
    suggested(2)

    def captions(**options):
        return total_progress(progress_by_split(dataset, **options)).captions

    assert captions(cached=True) == 0
    write("One.")
    assert (captions(cached=True), captions()) == (0, 1)
    dataset.stored_counts.update(counted_at=timezone.now() - 2 * counts.FRESH)
    # The first starts the job that counts again.
    assert [captions(cached=True), captions(cached=True)] == [
        0,
        1,
    ]
