"""Suggestions from a vision-language model: untuned, tuned, and missing."""

import hashlib
import shutil
from datetime import timedelta

import pytest
from django.utils import timezone

from captioning.captioners.briefs import brief_for
from captioning.captioners.vlm import VlmCaptioner
from captioning.embeddings.content import ContentEncoders
from captioning.learning import ordering, retraining
from captioning.learning.jobs import keep_learning, knowledge_digest
from captioning.learning.settings import change_learning
from captioning.ml.model_file import load_model
from captioning.models import CachedCheck, Generation, Learning
from captioning.retrieval.gallery import Gallery
from captioning.search import index
from captioning.training.services.current_model import current_model
from captioning.training.services.models import start_training
from datasets.claims.services.claims import claim_next
from datasets.claims.services.submissions import submit_claim
from datasets.core.borrowing import readable_suggestions
from datasets.core.services import change_settings
from datasets.core.storage import read_image
from datasets.core.suggestions import as_offer, readable_offers
from datasets.deletion.services import purge_image
from datasets.editor.selectors import similar_captions
from datasets.editor.serializers import claim_payload
from datasets.edits.captions import revise_caption
from datasets.guidelines.selectors import guidelines_for
from datasets.guidelines.services import mark_read
from datasets.models import Caption, Suggestion, Vector
from tests.photos import bags_of_words
from tests.tiny_models import TINY_RUN
from tests.tiny_vlm import SENTENCES
from worker.context import JobContext
from worker.models import Job, Worker

pytestmark = pytest.mark.usefixtures("tiny_vlm", "distinct_sentences")
TUNE = ["--method=vlm", "--set=epochs=3", "--set=learning_rate=0.02", "--set=max_tokens=80"]


@pytest.fixture
def sampled(monkeypatch):
    """The prompt of each image that the untuned model was run on."""
    prompts, sample = [], VlmCaptioner.sample

    def counted(self, images, *more):
        briefs = (brief_for(image, self.prompt, self.wording) for image in images)
        prompts.extend(brief.with_facts(brief.prompt) for brief in briefs)
        return sample(self, images, *more)

    monkeypatch.setattr(VlmCaptioner, "sample", counted)
    return prompts


@pytest.fixture
def tuned(demo, moco):
    model = demo.trained_models.get(pk=moco("train", "demo", *TUNE)["model"])
    keep_learning()
    return model


@pytest.mark.also_on_postgres
def test_a_new_dataset_gets_suggestions_and_completions_with_no_set_up(dataset, add_image, annotator):
    images = [add_image() for _ in range(3)]
    keep_learning()
    for image in images:
        assert {each.model for each in image.suggestions.all()} == {"vlm"}
        assert image.suggestions.first().text in SENTENCES
        assert sum(weight for _, weight in similar_captions(image)) == pytest.approx(1, abs=1e-3)
    Suggestion.objects.update(prefill=False)
    claim = claim_payload(claim_next(dataset=dataset, user=annotator))
    assert claim["suggestions"] and claim["prefill"] is None
    Suggestion.objects.update(prefill=True)
    claim = claim_payload(claim_next(dataset=dataset, user=annotator))
    assert claim["prefill"] == claim["suggestions"][0]["text"]


def test_any_chat_model_captions_by_its_folder(dataset, add_image, moco, tiny_vlm_folders):
    image = add_image()
    Learning.change(dataset, vlm_model=str(tiny_vlm_folders / "llava"))
    moco("precaption", dataset.slug, "--model=vlm")
    assert image.suggestions.first().text in SENTENCES


def test_the_model_is_told_labels_except_those_of_held_out_images(dataset, add_image, moco, sampled):
    for split in ("train", "test"):
        add_image(split=split).labels.create(name="heron")
        moco("precaption", dataset.slug, "--model=vlm", f"--split={split}")
    assert ["It shows: heron." in prompt for prompt in sampled] == [True, False]


def test_a_new_caption_reranks_what_is_ahead_and_neither_samples_nor_refits(
    demo, add_image, annotator, sampled, monkeypatch
):
    monkeypatch.setattr(ordering, "AHEAD_OF_PEOPLE", 2)
    far = [add_image(dataset=demo, name=f"more/{n}.jpg") for n in range(6)][-1]
    keep_learning()
    before, far_ids = len(sampled), list(far.suggestions.values_list("id"))
    monkeypatch.setattr(Gallery, "__init__", None)
    submit_claim(claim=claim_next(dataset=demo, user=annotator), text="Seven pelicans rest on a pier.")
    keep_learning()
    assert Job.objects.get(kind="learn").result["images"] in (1, 2)
    assert len(sampled) == before
    assert list(far.suggestions.values_list("id")) == far_ids != []


def test_a_changed_prompt_is_tried_first_and_then_refreshes(dataset, add_image, admin, signed_in, sampled):
    add_image()
    keep_learning()
    form = {"blip_model": "b", "detector_model": "d", "endpoint_per_minute": 5, "refresh": "on"}
    form["vlm_prompt"] = prompt = "Write a short caption for this image. <b>Be brief.</b>"
    client, url = signed_in(admin), f"/datasets/{dataset.slug}/learning/"
    page = client.post(url, {**form, "try": "1"}, follow=True)
    assert len(page.context["trial"].result["captions"]) == 1
    assert page.context["form"]["vlm_prompt"].value() == prompt != Learning.of(dataset).vlm_prompt
    client.post(url, form)
    keep_learning()
    assert sampled[1:] == [prompt, prompt]
    assert Generation.objects.count() == 1


def test_borrowed_captions_show_their_image_and_carry_no_typos(demo, settings, annotator):
    settings.MOCO_VLM = ""
    for caption in Caption.objects.filter(text__contains=" road")[:3]:
        Caption.objects.filter(pk=caption.pk).update(text=caption.text.replace(" road", " raod"))
    keep_learning()
    suggestions = Suggestion.objects.all()
    assert suggestions and not suggestions.filter(text__contains="raod")
    assert all(Caption.objects.filter(pk=each.source_caption, text=each.text) for each in suggestions)
    offered = claim_next(dataset=demo, user=annotator).suggestions[0]
    assert offered["source_url"].endswith("/thumb.jpg")
    change_settings(dataset=demo, blind_splits=["train"])
    keep_learning()
    assert not readable_suggestions(annotator, demo).filter(model="retrieval")


def test_returned_text_is_not_suggested_again(dataset, add_image, model):
    model(*SENTENCES)
    image = add_image()
    keep_learning()
    first = image.suggestions.first().text
    Caption.objects.create(image=image, text=first, status="returned")
    change_settings(dataset=dataset, glossary="barn")
    keep_learning()
    assert first not in [each.text for each in image.suggestions.all()] != []


def test_the_untuned_model_goes_on_writing_beside_a_tuned_one(tuned):
    assert set(Generation.objects.values_list("captioner", flat=True)) == {"vlm", str(tuned.pk)}


def test_a_dataset_starts_from_anothers_model_and_captions(demo, tuned, dataset, add_image):
    image = add_image()
    change_learning(dataset=dataset, start_from=demo)
    keep_learning()
    assert current_model(dataset) == tuned
    borrowed = readable_offers(
        [as_offer(row) for row in image.suggestions.filter(model="retrieval")], dataset
    )
    assert {offer["source_url"] for offer in borrowed} == {None}


@pytest.mark.also_on_postgres
def test_only_edits_of_the_captions_that_it_learns_from_call_for_a_refresh(demo, dataset, add_image):
    own, other = add_image("A road.").captions.get(), Caption.objects.filter(image__dataset=demo).first()

    def is_noticed(caption, text):
        before = knowledge_digest(dataset)
        revise_caption(caption=caption, user=None, text=text)
        return knowledge_digest(dataset) != before

    assert is_noticed(own, "A lane.") and not is_noticed(other, "A pond.")
    change_learning(dataset=dataset, start_from=demo)
    assert is_noticed(other, "A lake.")


def test_an_image_that_comes_after_a_refresh_is_encoded_too(dataset, add_image):
    for _ in range(2):
        add_image()
        finished = add_image(*"abcde", split="test")
        keep_learning()
        assert Vector.objects.filter(sha256=finished.sha256).exists()


def test_purging_an_image_takes_the_vectors_of_what_a_model_wrote(dataset, add_image):
    image = add_image()
    keep_learning()
    keys = [hashlib.sha256(text.encode()).hexdigest() for text, _ in Generation.objects.get().captions]
    image.suggestions.all().delete()
    assert Vector.objects.filter(sha256__in=keys).exists()
    purge_image(image=image)
    assert not Vector.objects.filter(sha256__in=keys).exists()


def test_without_weights_the_pages_say_what_is_missing(demo, settings, admin, annotator, signed_in, moco):
    settings.MOCO_VLM, settings.MOCO_IMAGE_TEXT_MODEL = "nobody/vlm", "nobody/siglip"
    keep_learning()
    assert set(Suggestion.objects.values_list("model", flat=True)) == {"retrieval"}
    page = signed_in(admin).get("/datasets/demo/").text
    assert "nobody/vlm" in page and "nobody/siglip" in page
    mark_read(dataset=demo, user=annotator, version=guidelines_for(demo, annotator).version)
    assert "A model is not working" in signed_in(annotator).get("/datasets/demo/caption/").text
    assert "nobody/vlm" in str(moco("evaluate", "demo", "--model=auto", "--metrics=CIDEr")["warnings"])
    assert "nobody/vlm" in moco("precaption", "demo", "--model=vlm", status=1)["error"]


def test_tuning_learns_and_its_file_holds_only_the_adapters(tuned, admin, signed_in, tmp_path):
    losses = [each["loss"] for each in tuned.history["epochs"]]
    assert losses[-1] < losses[0]
    client = signed_in(admin)
    assert client.get(tuned.get_absolute_url()).context["is_current"]
    path = tmp_path / "model.safetensors"
    path.write_bytes(b"".join(client.get(f"/models/{tuned.pk}/download/").streaming_content))
    model = load_model(path, "cpu")
    assert all("lora_" in name for name in model.network.weights())
    image = tuned.dataset.images.get(sha256=tuned.report["sample_hashes"][0])
    assert model.caption(read_image(image.sha256)) == tuned.best_epoch["samples"][0]


def test_the_train_page_recommends_it(demo, admin, signed_in, settings):
    client = signed_in(admin)
    page = client.get("/datasets/demo/models/train/")
    assert page.context["form"].method == "vlm" and "Recommended" in page.text
    assert page.context["form"]["encoder"].value() == settings.MOCO_VLM
    assert client.get("/datasets/demo/models/train/?method=vlm&preset=paper", follow=True).status_code == 200


def test_a_new_dataset_tunes_by_itself_once_it_has_enough_and_again_as_it_doubles(demo, monkeypatch):
    counts = []
    for least in (13, 12, 12):
        monkeypatch.setattr(retraining, "TUNE_FROM_IMAGES", least)
        Learning.change(demo, caught_up_with="")
        keep_learning()
        counts.append(demo.trained_models.filter(ready=True, method="vlm").count())
    assert counts == [0, 1, 1]
    for caption in list(Caption.objects.filter(image__split="train")):
        Caption.objects.create(image=caption.image, text=f"{caption.text} Again.")
    Learning.change(demo, caught_up_with="")
    keep_learning()
    assert demo.trained_models.filter(ready=True).count() == 2


def test_background_tuning_gives_way_and_ends_with_the_same_weights(demo, monkeypatch):
    def train(background):
        start_training(dataset=demo, method="vlm", preset="quick", changes={}, background=background)
        return demo.trained_models.first()

    unbroken, answers = train(False), iter([False, True])
    monkeypatch.setattr(JobContext, "should_yield", lambda self: next(answers, False))
    paused = train(True)
    assert "Paused" in paused.job.log and "Resumed at step 2" in paused.job.log
    assert paused.report["sha256"] == unbroken.report["sha256"]


def test_the_refresh_yields_to_a_job_that_someone_started(demo):
    Job.objects.create(kind="audit", queue="models", title="Audit")
    keep_learning()
    assert not Suggestion.objects.exists() and not Learning.of(demo).caught_up_with


def test_the_pause_after_a_failure_counts_from_its_end(demo):
    keep_learning()
    long_ago = timezone.now() - timedelta(hours=1)
    Learning.change(demo, caught_up_with="")
    Job.objects.filter(kind="learn").update(status="failed", created_at=long_ago)
    keep_learning()
    assert Job.objects.get(kind="learn").status == "failed"
    Job.objects.filter(kind="learn").update(finished_at=long_ago)
    keep_learning()
    assert Job.objects.get(kind="learn").status == "done"


def test_deleting_the_current_model_warns_and_takes_its_suggestions(demo, tuned, admin, signed_in, moco):
    moco("precaption", "demo", f"--model={tuned.pk}")
    client = signed_in(admin)
    assert "This is the current model" in client.get(tuned.get_absolute_url()).text
    client.post(f"/models/{tuned.pk}/delete/")
    assert not Suggestion.objects.filter(model=str(tuned.pk)) and not Generation.objects.filter(
        captioner=tuned.pk
    )


def test_the_tuned_model_gives_next_words_and_a_second_effort_figure(demo, tuned, annotator, signed_in, moco):
    body = {"claim": claim_next(dataset=demo, user=annotator).pk, "text": "A"}

    def words():
        return (
            signed_in(annotator)
            .post("/datasets/demo/caption/words/", body, "application/json")
            .json()["words"]
        )

    assert 0 < sum(chance for _, chance in words()) <= 1
    assert not Job.objects.filter(kind="next-words")
    assert 0 < moco("effort", "demo")["keystrokes_saved_live"] < 1
    change_settings(dataset=demo, blind_splits=["unassigned"])
    assert words() is None


def test_steering_uses_the_model_before_there_are_captions(dataset, add_image, annotator, signed_in):
    add_image()
    body = {"claim": claim_next(dataset=dataset, user=annotator).pk, "text": "tractor"}
    job = (
        signed_in(annotator).post(f"/api/v1/datasets/{dataset.slug}/steer/", body, "application/json").json()
    )
    first = job["result"]["suggestions"][0]
    assert (first["text"], first["model"]) == ("A tractor pulls a trailer.", "vlm")


def test_search_and_the_caption_check_need_no_captions_to_learn_from(dataset, add_image, moco, monkeypatch):
    """The image-text space is stood in for by words, so that each image shows one thing."""
    things = [f"thing{n}" for n in range(12)]
    images = [add_image(name=f"{thing}.jpg") for thing in things]
    shows = {image.sha256: thing for image, thing in zip(images, things, strict=True)}
    assert len(moco("search", dataset.slug, "a road")["images"]) == 12  # through the real model

    index._indexes.clear()
    monkeypatch.setattr(
        ContentEncoders,
        "joint_images",
        lambda _, hashes, job: bags_of_words([shows[each] for each in hashes]),
    )
    monkeypatch.setattr(ContentEncoders, "joint_texts", lambda _, texts, job: bags_of_words(texts))
    monkeypatch.setattr(index, "encode_texts", bags_of_words)
    assert moco("search", dataset.slug, "thing7")["images"][0] == "thing7.jpg"
    for image, text in zip(images, ["thing5", *things[1:]], strict=True):
        Caption.objects.create(image=image, text=text)
    findings = moco("audit", dataset.slug)["findings"]
    assert [each["images"] for each in findings if each["kind"] == "caption_mismatch"] == [["thing0.jpg"]]


def test_an_image_text_model_is_a_joint_space_for_the_prefix_methods(demo, moco, settings):
    run = moco(
        "train", "demo", "--method=mae-gso", *TINY_RUN, f"--set=encoder={settings.MOCO_IMAGE_TEXT_MODEL}"
    )
    report = demo.trained_models.get(pk=run["model"]).report
    assert report["gaps"]["Images"]["gap"] > 0.5  # Unlike the fitted space, it keeps images and text apart.


def test_image_fit_is_marked_where_its_model_ranked_the_captions(demo, moco, admin, signed_in):
    fits = [
        moco("evaluate", "demo", f"--model={name}", "--metrics=CIDEr")["image_fit"]
        for name in ("auto", "vlm")
    ]
    assert [fit["ranked_by_it"] for fit in fits] == [True, False]
    assert all(-1 <= fit["score"] <= 1 and fit["score"] != 0 for fit in fits)
    assert signed_in(admin).get("/datasets/demo/evaluations/").text.count(">ranked by it<") == 1


def test_a_model_that_cannot_load_leaves_the_other_sources_working(
    demo, admin, signed_in, tiny_vlm_folders, tmp_path
):
    broken = shutil.copytree(tiny_vlm_folders / "smolvlm", tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"cut short")
    change_learning(dataset=demo, vlm_model=str(broken))
    keep_learning()
    offered = Suggestion.objects.filter(image__dataset=demo, automatic=True)
    assert "retrieval" in offered.values_list("model", flat=True) and not offered.filter(model="vlm")
    assert CachedCheck.objects.exists()  # The site's own model has checked in its place.
    assert f"Cannot load the weights of {broken}" in signed_in(admin).get("/datasets/demo/suggestions/").text


def test_two_models_are_compared_on_validation_images(demo, admin, signed_in, settings, tiny_vlm_folders):
    client = signed_in(admin)
    names = {"first": settings.MOCO_VLM, "second": str(tiny_vlm_folders / "llava")}
    assert (
        "two different"
        in client.post("/datasets/demo/learning/compare/", names | {"second": names["first"]}).text
    )
    page = client.post("/datasets/demo/learning/compare/", names, follow=True)
    compared = page.context["compared"]
    assert {row.image.split for row in compared} == {"val"}
    assert all(len(row.texts) == 2 for row in compared) and page.text.count("CIDEr 0.") == 2
    purge_image(image=compared[0].image)
    assert client.get("/datasets/demo/suggestions/").context["compared"] == compared[1:]


def test_the_page_says_which_models_fit_the_workers(demo, admin, signed_in):
    for name, device, gigabytes in [("a", "cuda (card)", 12), ("b", "cpu (2 cores)", 16)]:
        Worker.objects.create(
            name=name, queue="models", device=device, memory=gigabytes * 10**9, heartbeat_at=timezone.now()
        )
    fits = [fit for _, fit in signed_in(admin).get("/datasets/demo/suggestions/").context["model_choices"]]
    assert fits == [
        "Fits",
        "Fits, but is slow on a CPU",
        "Fits 1 of 2 workers",
        "Fits 1 of 2 workers",
        "Too large",
    ]
