import pytest
from django.urls import reverse

from captioning.captioners.retrieval import RetrievalCaptioner
from captioning.embeddings import services as vectors
from captioning.embeddings.jobs import start_vectors
from captioning.learning.jobs import keep_learning
from captioning.training.data import training_and_validation
from datasets.claims.services.claims import claim_next
from datasets.models import Caption, Suggestion, Vector
from datasets.snapshots.services import take_snapshot
from moco_common.errors import MocoError
from tests.tiny_models import TINY_RUN
from worker.models import Job
from worker.services import retry_job

pytestmark = pytest.mark.usefixtures("tiny_encoders")
RETRIEVAL = "--model=retrieval"


def suggested(image):
    return [each.text for each in image.suggestions.all()]


@pytest.mark.also_on_postgres
def test_added_images_get_vectors_once(dataset, add_image, monkeypatch):
    first = add_image()
    add_image(sha256=first.sha256)
    add_image()
    keep_learning()
    assert Vector.objects.count() == 2
    monkeypatch.setattr(vectors, "encode_pictures", None)
    start_vectors(dataset)
    assert (Job.objects.first().result, Vector.objects.count()) == ({"vectors_added": 0}, 2)


def test_a_lost_file_is_named(dataset, add_image, moco):
    add_image("a boat", name="lost.jpg", sha256="0" * 64)
    assert "Cannot read lost.jpg" in moco("precaption", dataset.slug, RETRIEVAL, status=1)["error"]


@pytest.mark.also_on_postgres
def test_retrieval_never_uses_own_identical_or_held_out_captions(dataset, add_image, moco):
    image = add_image("its own caption", split="train")
    add_image("the caption of its twin", sha256=image.sha256)
    add_image("a validation caption", split="val")
    blind = add_image("a test caption", split="test")
    add_image("a fair caption", split="train")
    moco("precaption", dataset.slug, RETRIEVAL)
    assert (suggested(image), suggested(blind)) == (["a fair caption"], [])
    assert moco("precaption", dataset.slug, RETRIEVAL, "--split", "test") == {
        "suggestions_added": 3,
        "images": 1,
    }


def test_retrieval_ranks_by_consensus(dataset, add_image, moco):
    add_image("purple smoke rises", "a boat on the lake", "a small boat on the lake", "one boat on the lake")
    other = add_image("an unrelated thing entirely")
    moco("precaption", dataset.slug, RETRIEVAL)
    assert suggested(other)[::3] == ["a boat on the lake", "purple smoke rises"]


@pytest.mark.also_on_postgres
def test_a_stopped_job_goes_on_after_the_images_that_it_saved(dataset, add_image, moco, monkeypatch):
    images = [add_image(text) for text in ("a boat", "a road", "a field")]
    caption, asked = RetrievalCaptioner.caption, []

    def stop_at_the_second(captioner, part, job):
        asked.append(part[0].id)
        if len(asked) == 2:
            raise MocoError("Stopped.")
        return caption(captioner, part, job)

    monkeypatch.setattr(RetrievalCaptioner, "save_every", 1)
    monkeypatch.setattr(RetrievalCaptioner, "caption", stop_at_the_second)
    moco("precaption", dataset.slug, RETRIEVAL, status=1)
    retry_job(job=Job.objects.get())
    assert asked == [images[place].pk for place in (0, 1, 1, 2)]
    assert Job.objects.get().result == {"suggestions_added": 6, "images": 3}
    assert Suggestion.objects.count() == 6


def test_refusals_say_what_to_do(dataset, add_image, moco):
    add_image()
    assert "Caption a few first" in moco("precaption", dataset.slug, RETRIEVAL, status=1)["error"]
    assert (
        "Choose from: auto, retrieval"
        in moco("precaption", dataset.slug, "--model", "9" * 30, status=1)["error"]
    )
    assert "at least 5" in moco("train", dataset.slug, "--method", "clipcap", status=1)["error"]


def test_the_page_runs_a_trained_model(trained, admin, signed_in):
    url = reverse("precaption", args=["demo"])
    page = signed_in(admin).post(url, {"model": trained.pk, "split": "unassigned"}, follow=True)
    assert "for 3 images" in page.text
    assert set(Suggestion.objects.filter(image__split="unassigned").values_list("model", flat=True)) == {
        str(trained.pk)
    }


def test_test_references_change_nothing(demo, moco):
    def train_and_caption():
        model = moco("train", "demo", "--method=mae-gso", *TINY_RUN)["model"]
        moco("precaption", "demo", "--model", model, "--split", "test")
        return list(Suggestion.objects.filter(model=str(model)).values_list("image", "text", "confidence"))

    before = [(pk, text, pytest.approx(confidence, abs=1e-5)) for pk, text, confidence in train_and_caption()]
    Caption.objects.filter(image__split="test").update(text="quite another thing")
    assert before and train_and_caption() == before


def test_an_oracle_cannot_precaption(demo, moco):
    model = moco("train", "demo", "--method=mae-gso", "--set=guide=reference", *TINY_RUN)["model"]
    assert "(quick, oracle) reads" in moco("precaption", "demo", "--model", model, status=1)["error"]


def test_validation_is_carved_from_train_and_shares_no_image_with_it(dataset, add_image):
    images = [add_image("a boat") for _ in range(6)]
    add_image("a twin", sha256=images[0].sha256, split="val")
    add_image("held out", split="test")
    training, validation = training_and_validation(take_snapshot(dataset=dataset))
    assert (len(training), len(validation)) == (4, 2)
    assert {*training, *validation} == {image.sha256 for image in images}


def test_precaptioning_replaces_only_its_own_suggestions(demo, moco, annotator):
    image = demo.images.filter(split="unassigned").earliest("id")
    for rank, model in enumerate(["imported", "our model", "blip"]):
        image.suggestions.create(rank=rank, text=f"As {model} has it.", model=model)
    for model in ("retrieval", "retrieval", "auto"):
        moco("precaption", "demo", "--model", model)
    keep_learning()
    kept = [suggestion.model for suggestion in image.suggestions.filter(automatic=False)]
    assert kept == [*["retrieval"] * 5, "imported", "our model", "blip"]
    offers = claim_next(dataset=demo, user=annotator).suggestions
    assert len({offer["text"] for offer in offers}) == len(offers) == 5
    assert offers[0]["text"] == image.suggestions.filter(automatic=True).first().text
