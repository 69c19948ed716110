import pytest
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from captioning.ml.model_file import load_model
from captioning.ml.registry import make_config
from captioning.ml.training.checkpoints import read_tensors, write_tensors
from captioning.training.fitting import _ProgressCallback
from datasets.demo.scenes import draw_scene
from tests.tiny_models import TINY_RUN
from worker.context import Cancelled

TINY = dict(each.split("=")[1:] for each in TINY_RUN)
TRAIN = "/datasets/demo/models/train/?method=mae-pca&preset=quick"


@pytest.fixture
def client(admin, signed_in):
    return signed_in(admin)


def settings_form(**changes):
    return make_config("mae-pca", changes=TINY).values() | changes


def upload(client, data):
    file = SimpleUploadedFile("model.safetensors", data)
    return client.post(reverse("models", args=["demo"]), {"file": file}, follow=True)


def test_training_from_the_form_with_an_edited_prompt_set(demo, tiny_encoders, client):
    client.post(
        reverse("prompt-sets", args=["demo"]), {"name": "mine", "prompts": "a boat\r\n\r\na boat\na car\nsky"}
    )
    assert "speed of this machine" in client.get(TRAIN).text
    page = client.post(TRAIN, settings_form(prompts="mine", components=2), follow=True)
    model = demo.trained_models.get()
    assert (model.ready, model.prompts) == (True, ["a boat", "a car", "sky"])
    assert "The subspace has 2 dimensions" in page.text
    assert len(page.context["samples"]) == 2
    assert [each["name"] for each in page.context["charts"]["space"]["series"]] == [
        "Images",
        "Augmented",
        "Captions",
    ]
    assert f"at which model {model.pk} trained" in client.get(TRAIN).text
    assert not model.checkpoint_path.exists()


def test_the_form_checks_values_and_warns_before_it_starts(demo, client):
    assert "Epochs: Ensure this value is greater" in client.post(TRAIN, settings_form(epochs=0)).text
    assert "multiple of 8" in client.post(TRAIN, settings_form(width=20)).text
    demo.prompt_sets.create(name="few", prompts=["a boat", "a car"])
    assert "and few has 2" in client.post(TRAIN, settings_form(prompts="few", components=2)).text
    estimate = client.post(TRAIN, settings_form(warmup_steps=5000), headers={"HX-Request": "true"})
    assert "longer than the run" in estimate.text
    assert not demo.trained_models.exists()


@pytest.mark.also_on_postgres
def test_prompt_sets_are_checked_drawn_and_deleted(demo, client):
    url = reverse("prompt-sets", args=["demo"])
    assert "built-in set has this name" in client.post(url, {"name": "military", "prompts": "a\nb"}).text
    assert "not 1" in client.post(url, {"name": "mine", "prompts": "a\na"}).text
    demo.images.filter(split="test").first().captions.update(text="a held-out caption")
    drawn = client.get(url, {"set": "dataset"}).context["form"].initial["prompts"]
    assert "held-out" not in drawn
    client.post(url, {"name": "mine", "prompts": drawn})
    assert demo.prompt_sets.get().prompts == drawn.splitlines()
    client.post(url, {"delete": "mine"})
    assert not demo.prompt_sets.exists()


@pytest.mark.parametrize(("route", "epochs"), [("job-retry", 2), ("model-keep", 1)])
@pytest.mark.also_on_postgres
def test_a_cancelled_run_carries_on_or_keeps_its_best(
    demo, tiny_encoders, client, moco, monkeypatch, route, epochs
):
    def cancel_after_the_first_epoch(self, history):
        self.save(history)
        if history.epochs:
            raise Cancelled

    with monkeypatch.context() as patch:
        patch.setattr(_ProgressCallback, "on_step", cancel_after_the_first_epoch)
        moco("train", "demo", "--method=clipcap", *TINY_RUN, status=1)
    model = demo.trained_models.get()
    assert "has not finished" in moco("precaption", "demo", "--model", model.pk, status=1)["error"]
    client.post(reverse(route, args=[model.job_id if route == "job-retry" else model.pk]))
    model = demo.trained_models.get()
    assert "Resumed at step" in model.job.log
    assert (model.ready, len(model.history["epochs"])) == (True, epochs)


def test_a_downloaded_model_works_outside_and_uploaded_again(trained, client, tmp_path):
    data = client.get(reverse("model-download", args=[trained.pk])).getvalue()
    (tmp_path / "model.safetensors").write_bytes(data)
    (tmp_path / "photo.jpg").write_bytes(draw_scene(99).jpeg)
    assert load_model(tmp_path / "model.safetensors").caption(tmp_path / "photo.jpg")

    uploaded = upload(client, data).context["model"]
    assert (uploaded.ready, uploaded.config) == (True, trained.config)
    client.post(reverse("model-delete", args=[uploaded.pk]))
    assert not default_storage.exists(uploaded.file_name)
    assert default_storage.exists(trained.file_name)


def test_bad_model_files_are_refused(trained, client, tmp_path):
    data, path = client.get(reverse("model-download", args=[trained.pk])).getvalue(), tmp_path / "model"
    assert "not a whole safetensors file" in upload(client, data[:-10]).text
    assert "not a MOCO Studio model" in upload(client, data.replace(b'"moco"', b'"else"')).text
    path.write_bytes(data)
    groups, description = read_tensors(path)
    write_tensors(path, groups, description | {"format": 99})
    assert "has format 99" in upload(client, path.read_bytes()).text
    groups["weights"].popitem()
    write_tensors(path, groups, description)
    page = upload(client, path.read_bytes())
    assert "The model file is damaged" in page.text
    assert not page.context["model"].ready


def test_trying_a_model_and_asking_for_a_heat_map(trained, client):
    url = reverse("model-try", args=[trained.pk])
    assert "Choose an image first" in client.post(url).text
    assert "not a readable" in client.post(url, {"file": SimpleUploadedFile("a.jpg", b"text")}).text
    assert "has no image named" in client.post(url, {"name": "absent.jpg"}).text
    job = client.post(url, {"file": SimpleUploadedFile("a.jpg", draw_scene(99).jpeg)}, follow=True).context[
        "job"
    ]
    assert job.result["captions"] and "heat_map" not in job.result
    page = client.post(f"{url}?job={job.pk}", {"word": "<b>boat", "guide": "a boat"}, follow=True)
    assert page.context["job"].result["heat_map"] in page.text
    assert "<b>boat" not in page.text
