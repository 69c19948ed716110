import gzip
import json

import numpy as np
import pytest
import torch
from django.core.files.storage import default_storage
from django.urls import reverse
from PIL import Image

from captioning.ml.encoders import loading
from captioning.ml.encoders.image import CnnEncoder
from captioning.ml.encoders.imagenet import class_names
from captioning.ml.explain.occlusion import occlusion
from captioning.ml.methods.caps import classifier_training
from captioning.ml.methods.caps.model import CapsModel
from captioning.ml.model_file import load_model
from captioning.ml.training.trainer import Trainer
from captioning.models import KnowledgeEntry, ScoredImage
from datasets.core.storage import read_image
from datasets.models import Caption, Label, Suggestion
from moco_common.english import class_key
from moco_common.errors import MocoError
from tests.tiny_models import save_cnn

CPU = torch.device("cpu")
FACT = "Zebras graze on the savanna."


@pytest.fixture(autouse=True)
def fresh_start(settings):
    settings.MOCO_JAVA = settings.MOCO_SPICE_JAVA = "no-such-java"
    classifier_training._finished.clear()


@pytest.fixture
def tiny(tiny_cnn):
    values = {"encoder": tiny_cnn, "epochs": 2, "capsule_epochs": 2, "width": 16, "max_tokens": 14}
    return [f"--set={key}={value}" for key, value in values.items()]


@pytest.fixture
def train(demo, moco, tiny):
    def run(*changes):
        arguments = [f"--set={each}" for each in changes]
        return demo.trained_models.get(pk=moco("train", "demo", "--method=caps", *tiny, *arguments)["model"])

    return run


def loaded(model):
    return load_model(default_storage.path(model.file_name), "cpu")


def test_caps_trains_shows_its_capsules_and_works_outside_the_app(train, demo, moco, admin, signed_in):
    model = train()
    assert KnowledgeEntry.objects.count() == len(model.knowledge) == 1000
    assert model.report["knowledge_sentences"] == 12 * 5
    assert not list(model.checkpoint_path.parent.glob(f"{model.fingerprint}*"))
    page = signed_in(admin).get(model.get_absolute_url())
    assert "Capsules: validation accuracy" in page.text
    assert "only 2 steps, too few to learn sentences. Raise epochs to 200." in page.text
    assert not model.config.warning(8000)
    assert page.text.count("data:image/png;base64,") == 2

    Label.objects.all().delete()  # They would strike out the wrong classes that so short a run names.
    assert moco("precaption", "demo", f"--model={model.pk}")["suggestions_added"] == 3
    suggestion = Suggestion.objects.first()
    assert loaded(model).caption(read_image(suggestion.image.sha256)) == suggestion.text
    assert moco("evaluate", "demo", f"--model={model.pk}")["scores"].keys() >= {"Bleu_4", "CIDEr"}


def test_knowledge_is_learned_and_never_reaches_references_or_exports(train, demo, moco, tmp_path):
    KnowledgeEntry.objects.bulk_create(
        KnowledgeEntry(key=class_key(name), label=name, sentences=[FACT, FACT, FACT, "Okapis."], origin=2)
        for name in class_names(1000)
    )
    captions = sorted(Caption.objects.values_list("text", flat=True))
    # It outnumbers the captions three to one, and a run this short would recite it.
    model = train("capsules=false", "epochs=8", "learning_rate=0.03")
    outside = loaded(model)
    assert model.report["knowledge_sentences"] == 12 * 5 * 3
    assert " Zebras" in outside.network.vocabulary.words
    assert " Okapis" not in outside.network.vocabulary.words

    moco("precaption", "demo", f"--model={model.pk}")
    moco("evaluate", "demo", f"--model={model.pk}")
    for layout in ("coco", "csv", "karpathy"):
        moco("export", "demo", tmp_path / layout, f"--format={layout}")
    seen = [
        *(path.read_text() for path in tmp_path.rglob("*") if path.is_file()),
        *(
            gzip.decompress(default_storage.open(each.file_name).read()).decode()
            for each in demo.snapshots.all()
        ),
        json.dumps(list(ScoredImage.objects.values())),
        *Suggestion.objects.values_list("text", flat=True),
        *outside.description.learned_captions,
    ]
    assert sorted(Caption.objects.values_list("text", flat=True)) == captions
    assert any(captions[0] in text for text in seen)
    assert not [text for text in seen if "Zebras" in text]


def test_a_test_images_label_never_reaches_its_features(train, demo, moco, monkeypatch):
    features, seen = CapsModel.features, []
    monkeypatch.setattr(CapsModel, "features", lambda *given: seen.append(features(*given)) or seen[-1])

    def features_of_the_test_split():
        classifier_training._finished.clear()
        model = train("knowledge=false")
        moco("evaluate", "demo", f"--model={model.pk}")
        return model, seen[-1]

    model, before = features_of_the_test_split()
    assert (model.report["class_source"], len(before)) == ("labels", 4)
    assert Label.objects.filter(image__split="test").update(name=model.report["classes"][0])
    np.testing.assert_allclose(features_of_the_test_split()[1], before, atol=1e-5)
    Label.objects.filter(image__split="train", name=model.report["classes"][0]).delete()
    assert not np.allclose(features_of_the_test_split()[1], before, atol=1e-5)


def test_a_run_killed_among_its_capsules_resumes_to_the_same_model(train, demo, moco, tiny, monkeypatch):
    unbroken = loaded(train("knowledge=false")).network
    classifier_training._finished.clear()
    step, steps = Trainer.step, []

    def failing(loop, batch):
        steps.append((loop.history.stage, loop.history.step))
        if len(steps) == 2:
            raise MocoError("The power went.")
        return step(loop, batch)

    monkeypatch.setattr(Trainer, "step", failing)
    moco("train", "demo", "--method=caps", *tiny, "--set=knowledge=false", status=1)
    resumed = loaded(train("knowledge=false")).network
    assert steps[:4] == [("capsules", 0), ("capsules", 1), ("capsules", 1), ("", 0)]
    torch.testing.assert_close(resumed.weights(), unbroken.weights(), atol=0, rtol=0)


def test_fine_tuning_changes_a_copy_of_the_cnn(train, tiny_cnn):
    frozen = loading.image_encoder(tiny_cnn, CPU).model
    before = frozen.conv1[0].weight.clone()
    model = train("finetune=true", "finetune_epochs=2", "capsules=false")
    assert len(model.report["stages"]["cnn"]["epochs"]) == 2
    assert frozen.conv1[0].weight.equal(before)
    assert not loaded(model).network.extractor.tuned.body.conv1[0].weight.equal(before)


def test_the_study_trains_its_capsules_once(demo, tiny_encoders, moco, tiny, tiny_cnn, monkeypatch):
    step, stages_stepped = Trainer.step, []
    monkeypatch.setattr(
        Trainer, "step", lambda loop, batch: stages_stepped.append(loop.history.stage) or step(loop, batch)
    )
    rows = moco("study", "demo", "caps-variants", *tiny, "--seeds=1")["rows"]
    assert [row["label"].removeprefix(tiny_cnn) for row in rows[:4]] == [
        "",
        " + capsules",
        " + knowledge",
        " + both",
    ]
    reports = [demo.trained_models.get(pk=row["models"][0]).report for row in rows[:4]]
    assert [("stages" in each, each["knowledge_sentences"]) for each in reports] == [
        (False, 0),
        (True, 0),
        (False, 60),
        (True, 60),
    ]
    assert stages_stepped.count("capsules") == 2


def test_bad_cnns_are_named(demo, moco):
    assert (
        "needs a CNN from timm"
        in moco("train", "demo", "--method=caps", "--set=encoder=vgg", status=1)["error"]
    )
    error = moco("train", "demo", "--method=caps", "--set=encoder=timm:no_such_net", status=1)["error"]
    assert "Cannot load the weights of timm:no_such_net" in error


@pytest.mark.slow
@pytest.mark.parametrize(
    ("architecture", "side", "size"), [("inception_v3", 299, 2048), ("vgg16", 224, 4096)]
)
def test_the_papers_cnns_give_features_and_labels(tmp_path, architecture, side, size):
    """The real architectures, with random weights."""
    cnn = CnnEncoder(save_cnn(tmp_path, architecture), CPU)
    (tmp_path / "model.safetensors").unlink()
    pixels = cnn.pixels(Image.linear_gradient("L"))[None]
    features = cnn.features(pixels).numpy()
    assert (pixels.shape[-1], features.shape) == (side, (1, size))
    best = cnn.model(pixels)[0].topk(5).indices
    assert cnn.top_labels(features, 5) == [[class_names(1000)[number] for number in best]]


class RedReader:
    """A stand-in network whose caption costs more the less red it sees."""

    def eval(self):
        return self

    def encode_images(self, pictures, sha256, captions=()):
        return [(np.array(each) == (255, 0, 0)).all(axis=-1).sum() / 200 for each in pictures]

    def generate(self, images):
        return [[type("Candidate", (), {"text": "red"})]]

    def samples(self, reds):
        return reds

    def loss(self, reds):
        return None, torch.tensor(1 - reds[0])


def test_occlusion_finds_the_part_that_the_caption_needs():
    image = Image.new("RGB", (160, 80), "blue")
    image.paste("red", (100, 20, 120, 30))
    found = occlusion(RedReader(), image, "", lambda done, total: None)
    assert np.unravel_index(found.heat.argmax(), (8, 8)) == (2, 5)
    assert found.heat[5:].max() == 0
    assert found.largest_drop == pytest.approx(1 - np.exp(-1))


def test_the_image_page_draws_occlusion_for_any_trained_model(trained, train, demo, admin, signed_in):
    url = reverse("occlusion", args=[demo.images.first().pk])
    client = signed_in(admin)
    assert url in client.get(demo.images.first().get_absolute_url()).text
    for model in (trained, train("knowledge=false")):
        job = client.post(url, {"model": model.pk}).context["job"]
        assert (job.params["model"], job.status, job.error) == (model.pk, "done", "")
        assert job.result["map"] in client.get(url).text
