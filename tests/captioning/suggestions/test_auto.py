import numpy as np
import pytest
from django.db.models import Max

from captioning.learning import retraining
from captioning.learning.jobs import keep_learning
from captioning.metrics import ReferenceIndex
from captioning.ml.analysis.coreset import select_coreset
from captioning.ml.data import Examples
from captioning.models import Learning
from captioning.retrieval.gallery import Gallery
from captioning.training.services import current_model as judging
from datasets.claims.services.claims import claim_next
from datasets.claims.services.submissions import submit_claim
from datasets.core.services import change_settings
from datasets.core.suggestions import SuggestionDraft, replace_suggestions
from datasets.editor.selectors import dataset_sentences, similar_captions
from datasets.models import Caption, Suggestion
from tests.tiny_models import TINY_RUN
from worker.models import Job

pytestmark = pytest.mark.usefixtures("tiny_encoders", "distinct_sentences")


def open_images(demo):
    return list(demo.images.filter(split="unassigned").order_by("id"))


def suggestions_of(split):
    return list(Suggestion.objects.filter(image__split=split).values_list("image", "text", "confidence"))


def test_weighted_cider_equals_the_matrix():
    captions = [
        "a dog and a dog and a cat",
        "a cat on a mat",
        "the dog",
        "",
        "a bird over a dog on a mat today",
    ]
    index = ReferenceIndex([captions[:2], captions[2:3], ["birds fly"]])
    candidates, references, weights = (
        np.array([4, 0, 3, 1]),
        np.array([0, 1, 1, 2]),
        np.array([1, -0.5, 2, 3]),
    )
    expected = index.cider_matrix(captions)[candidates][:, references] @ weights
    assert index.cider_terms(captions).weighted_cider(candidates, references, weights) == pytest.approx(
        expected
    )


def test_copies_of_one_scene_weigh_little_more_than_one():
    random = np.random.default_rng(0)
    features = random.normal(size=(30, 16))
    features[:10] = features[0]
    memory = Examples(list(map(str, range(30))), features, [[f"caption {n}"] for n in range(30)])
    gallery = Gallery(memory, lambda texts: random.normal(size=(len(texts), 4)))
    gallery.add(memory)
    between = Examples(["new"], (features[:1] + features[10:11]) / 2, [[]])
    rows, weights, _ = next(gallery.neighbours(between))
    assert weights[rows < 10].sum() < 2 * weights[rows == 10].sum()


def test_most_varied_visits_every_new_group_first():
    random = np.random.default_rng(0)
    groups = np.array([0] * 20 + [1] * 5 + [2] * 5 + [3] * 5 + [3])  # the last is already captioned
    features = np.eye(4)[groups] + 0.01 * random.normal(size=(len(groups), 4))
    order = select_coreset(features, len(groups) - 1, 100)
    assert sorted(groups[order[:3]]) == [0, 1, 2]
    assert sorted(order) == list(range(35))


def test_the_default_pools_retrieval_with_the_current_model(demo, trained, moco, monkeypatch):
    def own_words(self, images, job):
        return [[SuggestionDraft("An aerial view of a river with a road.", self.name)] for _ in images]

    monkeypatch.setattr("captioning.captioners.trained.TrainedCaptioner.caption", own_words)
    monkeypatch.setattr("captioning.retrieval.gallery.TOP_NEIGHBOURS", 1)
    Caption.objects.filter(image__split="train", text__regex="^(Several|There|An aerial)").delete()
    moco("precaption", "demo")
    for image in open_images(demo):
        found = list(image.suggestions.all())
        assert sorted(each.model for each in found) == [str(trained.pk), "retrieval", "retrieval"]
        assert all(0 <= each.confidence <= 1 for each in found)


def test_held_out_captions_change_nothing(demo, moco):
    def run():
        moco("precaption", "demo", "--split=test")
        return suggestions_of("test")

    before = [(pk, text, pytest.approx(confidence, abs=1e-5)) for pk, text, confidence in run()]
    Caption.objects.filter(image__split__in=["val", "test"]).update(text="quite another thing")
    assert before and run() == before
    assert "quite another thing" not in dict(dataset_sentences(demo)[0])


@pytest.mark.also_on_postgres
def test_suggestions_and_completions_follow_the_team_unasked(demo, annotator):
    first, second, third = open_images(demo)
    replace_suggestions(by_image={third.pk: [SuggestionDraft("Chosen by an admin.", "blip")]})
    keep_learning()
    assert [each.model for each in third.suggestions.all()] == ["blip", *["retrieval"] * 5]
    last_job = Job.objects.aggregate(Max("id"))
    keep_learning()
    assert Job.objects.aggregate(Max("id")) == last_job

    writing, held = (claim_next(dataset=demo, user=annotator) for _ in range(2))
    offered = held.suggestions
    demo.images.filter(split="train").exclude(pk__in=demo.images.order_by("id")[:4]).update(split="val")
    submit_claim(claim=writing, text="A heron stands by the water.")
    keep_learning()
    known = {text for image in (second, third) for text, _ in similar_captions(image)}
    assert "A heron stands by the water." in known
    assert "A heron stands by the water." not in dict(similar_captions(first))
    held.refresh_from_db()
    assert held.suggestions == offered
    assert Job.objects.filter(kind="learn").count() == 1


@pytest.mark.also_on_postgres
def test_a_failed_refresh_rests_and_shows_its_cause(demo, admin, signed_in):
    demo.images.filter(split="unassigned").update(sha256="0" * 64)
    keep_learning()
    failed = Job.objects.get(kind="learn")
    keep_learning()
    assert Job.objects.get(kind="learn") == failed
    assert "Cannot read" in signed_in(admin).get("/datasets/demo/learning/").text


@pytest.mark.also_on_postgres
def test_a_new_model_takes_over_only_by_winning_and_can_be_rolled_back(
    demo, moco, monkeypatch, admin, signed_in
):
    models = [
        moco("train", "demo", "--method=clipcap", *TINY_RUN, f"--set=seed={n}")["model"] for n in range(3)
    ]

    def skilled(self, images, job):
        words = dict(zip(map(str, models), (4, 1, 99), strict=True))[self.name]
        return [
            [SuggestionDraft(" ".join(image.captions[4].text.split()[:words]), self.name)] for image in images
        ]

    monkeypatch.setattr("captioning.captioners.trained.TrainedCaptioner.caption", skilled)
    keep_learning()
    assert list(demo.verdicts.order_by("id").values_list("promoted", flat=True)) == [True, False, True]
    assert judging.current_model(demo).pk == models[2]

    signed_in(admin).post("/datasets/demo/learning/model/", {"model": models[0]})
    keep_learning()
    assert judging.current_model(demo).pk == models[0]


@pytest.mark.also_on_postgres
def test_retraining_waits_for_consent_and_for_growth(demo, trained, monkeypatch):
    monkeypatch.setattr(retraining, "RETRAIN_FROM_CAPTIONS", 10)
    counts = []
    for retrain in (False, True, True):
        Learning.change(demo, retrain=retrain, retrain_method="", caught_up_with="")
        keep_learning()
        counts.append(demo.trained_models.filter(ready=True).count())
    assert counts == [1, 2, 2]
    assert demo.trained_models.first().values == trained.values


@pytest.mark.parametrize("order", ["random", "varied", "unsure"])
@pytest.mark.also_on_postgres
def test_the_queue_follows_its_order_and_back(order, demo, annotator, reviewer):
    change_settings(dataset=demo, queue_order=order, captions_per_image=6, blind_splits=["val", "test"])
    keep_learning()
    demo.refresh_from_db()
    claims = [claim_next(dataset=demo, user=annotator) for _ in range(8)]
    ids = [claim.image_id for claim in claims]
    assert ids != sorted(ids) and len(set(ids)) == 8
    if order == "unsure":
        confidences = [claim.image.suggestions.first().confidence for claim in claims]
        assert confidences == sorted(confidences)

    change_settings(dataset=demo, queue_order="imported")
    keep_learning()
    demo.refresh_from_db()
    assert not demo.images.exclude(queue_position=0).exists()


@pytest.mark.also_on_postgres
def test_steering_brings_captions_with_the_typed_words(demo, trained, annotator, signed_in, moco):
    keep_learning()
    Caption.objects.filter(pk=Caption.objects.earliest("id").pk).update(text="Two trucks on a muddy track.")
    claim, client = claim_next(dataset=demo, user=annotator), signed_in(annotator)
    url = "/api/v1/datasets/demo/steer/"
    job = client.post(url, {"claim": claim.pk, "text": "two trucks, muddy track"}, "application/json").json()
    assert job["result"]["suggestions"][0]["text"] == "Two trucks on a muddy track."
    claim.refresh_from_db()
    caption, _ = submit_claim(claim=claim, text="Two trucks on a muddy track.", started_from="")
    assert (caption.origin, caption.suggestion_model) == ("suggestion_accepted", "retrieval")

    change_settings(dataset=demo, blind_splits=["unassigned"])
    assert "blind" in client.post(url, {"claim": claim.pk, "text": "trucks"}, "application/json").text


@pytest.mark.also_on_postgres
def test_the_effort_page_reports_real_work_and_a_replay(demo, annotator, reviewer, signed_in, moco):
    moco("precaption", "demo")
    for change, seconds in [("", 2), (" Big.", 6), (None, 20)]:
        claim = claim_next(dataset=demo, user=annotator)
        began = "" if change is None else claim.suggestions[0]["text"]
        submit_claim(
            claim=claim, text=began + change if began else "Mine.", started_from=began, seconds=seconds
        )
    result = moco("effort", "demo")
    assert result["keystrokes_unaided"] == sum(
        len(c.text) + 1 for c in Caption.objects.filter(image__split="test")
    )
    assert 0.5 < result["keystrokes_saved"] < 1

    page = signed_in(reviewer).get("/datasets/demo/effort/").context
    (source,) = page["sources"]
    assert (source.offered, source.accepted, source.edited) == (3, 1, 1)
    assert (source.mean_distance, source.median_seconds, page["typed"].median_seconds) == (2.5, 4, 20)


def test_retraining_outlives_the_current_models_prompt_set(demo, moco, monkeypatch):
    monkeypatch.setattr(retraining, "RETRAIN_FROM_CAPTIONS", 10)
    prompts = demo.prompt_sets.create(name="own", prompts=["A road.", "A river."])
    moco("train", "demo", "--method=mae-gso", *TINY_RUN, "--set=prompts=own")
    prompts.delete()
    Learning.change(demo, retrain_method="")
    keep_learning()
    assert [model.prompts for model in demo.trained_models.filter(ready=True)] == [
        ["A road.", "A river."]
    ] * 2


def test_labels_stay_a_source_beside_captions_but_never_for_held_out_images(demo, moco):
    for image in demo.images.all():
        image.labels.create(name="heron")
    for split in ("unassigned", "test"):
        moco("precaption", "demo", f"--split={split}")
    assert set(Suggestion.objects.filter(model="labels").values_list("image__split", flat=True)) == {
        "unassigned"
    }
