from importlib import import_module

import pytest
from django.apps import apps

from captioning.comparisons import selectors
from captioning.comparisons.results import result_of
from captioning.comparisons.services import judge, set_open, start_comparison
from captioning.metrics.agreement import rater_agreement, wilson_interval
from captioning.models import Evaluation
from datasets.core.services import change_settings
from datasets.models import Caption, Origin
from datasets.team.work_record import work_records
from moco_common.errors import MocoError
from tests.api.test_routes import Api

pytestmark = pytest.mark.also_on_postgres


@pytest.fixture
def outside_model(dataset, add_image):
    """The name of a results file's captions for 20 test images, which each have a reference."""
    change_settings(dataset=dataset, captions_per_image=1)
    evaluation = dataset.evaluations.create(
        split="test", source=Evaluation.Source.FILE, label="=Robot", references_hash="x"
    )
    for number in range(20):
        image = add_image(f"Human {number}.", split="test", sha256=f"{number:064}")
        evaluation.images.create(
            image=image, caption=f"Robot {number}.", references=[], statistics={}, score=0
        )
    return f"file:{evaluation.pk}"


@pytest.fixture
def comparison(dataset, outside_model):
    start_comparison(dataset=dataset, captioners=[outside_model, "human"])
    return dataset.comparisons.get()


def test_two_raters_give_win_rates_false_shares_and_agreement(
    dataset, comparison, annotator, reviewer, admin, signed_in
):
    orders, human_sides, path = [], set(), f"datasets/{dataset.slug}/pairs/next/"
    for person in annotator, reviewer:
        api, seen = Api(person), []
        while (pair := api("GET", path))["id"]:
            assert set(pair) == {"id", "image", "left", "right"}
            human, robot = ("left", "right") if pair["left"].startswith("Human") else ("right", "left")
            number = int(pair[robot][6:-1])
            choice = "tie" if number < 4 else robot if number < 6 and person == reviewer else human
            api("PUT", f"pairs/{pair['id']}/judgement/", 204, choice=choice, false=[robot] * (number >= 15))
            seen.append(number)
            human_sides.add(human)
        orders.append(seen)
    assert orders[0] != orders[1] and sorted(orders[0]) == list(range(20)) and len(human_sides) == 2
    assert Api(admin)("GET", path) == {"id": None}  # Each pair has its two raters.

    result = Api(admin)("GET", f"comparisons/{comparison.pk}/")["result"]
    human, robot = result["standings"]
    assert (human["name"], human["wins"], human["ties"], human["losses"]) == ("human", 30, 8, 2)
    assert [each["win_rate"]["value"] for each in (human, robot)] == pytest.approx([0.85, 0.15])
    assert [each["false_share"]["value"] for each in (human, robot)] == [0, 0.25]
    assert (result["choice_agreement"]["share"], result["false_agreement"]["alpha"]) == (0.9, 1)
    lines = signed_in(admin).get(f"/comparisons/{comparison.pk}/?download=csv").text.splitlines()
    assert lines[1].startswith("Human reference,0.85,") and lines[2].startswith("\"'=Robot")
    Evaluation.objects.update(split="val")
    assert "Judged blind" in signed_in(admin).get(f"/datasets/{dataset.slug}/evaluations/?split=test").text


def test_a_judgement_can_be_changed_until_the_comparison_closes(comparison, annotator):
    pair = comparison.pairs.first()
    for choice in "left", "tie":
        judge(pair=pair, user=annotator, choice=choice)
    assert [each.ties for each in result_of(comparison).standings] == [1, 1]
    set_open(comparison=pair.comparison, is_open=False)
    with pytest.raises(MocoError, match="closed"):
        judge(pair=pair, user=annotator, choice="left")


def test_nobody_judges_their_own_caption_or_an_image_they_may_yet_caption_blind(
    dataset, outside_model, annotator, reviewer
):
    Caption.objects.filter(text="Human 0.").update(author=reviewer)
    start_comparison(dataset=dataset, captioners=[outside_model, "human"])
    change_settings(dataset=dataset, captions_per_image=2)
    assert [selectors.waiting_pairs(dataset, each).count() for each in (annotator, reviewer)] == [0, 19]
    with pytest.raises(MocoError, match="not open to you"):
        judge(pair=dataset.comparisons.get().pairs.first(), user=annotator, choice="tie")


def test_an_annotator_reads_no_reference_of_a_blind_image_whose_caption_they_can_edit(
    dataset, comparison, annotator, admin, signed_in
):
    pair = comparison.pairs.first()
    pair.image.captions.create(text="Mine.", author=annotator, origin=Origin.TYPED)
    assert selectors.waiting_pairs(dataset, annotator).count() == 19
    with pytest.raises(MocoError, match="not open to you"):
        judge(pair=pair, user=annotator, choice="tie")
    assert "do not get 1 of the pairs" in signed_in(admin).get(comparison.get_absolute_url()).text
    change_settings(dataset=dataset, blind_splits=[])
    assert selectors.waiting_pairs(dataset, annotator).count() == 20


def test_a_suggestion_that_was_left_unchanged_is_no_human_reference(dataset, outside_model):
    Caption.objects.exclude(text="Human 3.").update(origin=Origin.ACCEPTED)
    start_comparison(dataset=dataset, captioners=[outside_model, "human"])
    assert dataset.comparisons.get().pairs.get().second_text == "Human 3."


def test_a_captioner_captions_the_sample(demo, tiny_encoders, admin):
    api, path = Api(admin), "datasets/demo/comparisons/"
    assert "from 2 to 6" in api("POST", path, 400, captioners=["human", "human"])["detail"]
    assert "no captioner 'nope'" in api("POST", path, 400, captioners=["human", "nope"])["detail"]
    assert api.result(api("POST", path, 202, captioners=["human", "retrieval"], images=3))["pairs"] == 3
    for pair in demo.comparisons.get().pairs.all():
        assert pair.image.captions.filter(text=pair.first_text).exists()
        assert Caption.objects.filter(text=pair.second_text).exclude(image__split="test").exists()


def test_the_statistics_match_worked_examples():
    assert wilson_interval([[1]] * 8 + [[0]] * 2) == pytest.approx((0.8, 0.4902, 0.9433), abs=1e-4)
    assert wilson_interval([[0, 0]] * 10) == pytest.approx((0, 0, 0.2775), abs=1e-4)
    # Of 20 ratings, 14 are 0 and 6 are 1, and 4 of the 10 items disagree: 1 - 19 * 4 / (14 * 6).
    ratings = zip([0, 1, 0, 0, 0, 0, 0, 0, 1, 0], [1, 1, 1, 0, 0, 1, 0, 0, 0, 0], strict=True)
    assert rater_agreement(ratings) == pytest.approx((10, 0.6, 1 - 76 / 84))
    assert (rater_agreement([[1], [0]]), rater_agreement([[1, 1]]).alpha) == (None, None)


def test_a_pair_counts_once_in_its_judges_record_of_work(dataset, comparison, annotator):
    first, second = comparison.pairs.all()[:2]
    for pair, choice in [(first, "left"), (first, "tie"), (second, "right")]:
        judge(pair=pair, user=annotator, choice=choice)
    assert [record.judgements for record in work_records(dataset, None, None)] == [2]

    dataset.review_days.all().delete()
    import_module("captioning.migrations.0010_tally_past_judgements").tally_judgements(apps, None)
    assert [record.judgements for record in work_records(dataset, None, None)] == [2]
