"""What can be tested of the GPU path without a GPU."""

import time

import pytest
import torch

from captioning import devices as worker_devices
from captioning.ml import devices
from captioning.ml.device_check import Comparison
from captioning.ml.encoders.loading import load_once, text_encoder
from captioning.ml.encoders.names import SENTENCE_ENCODER
from captioning.ml.methods.prefix.model import PrefixModel
from captioning.ml.model_file import load_model, save_model
from moco_common.errors import MocoError
from worker import tasks


@pytest.fixture
def old_card(monkeypatch):
    """A card for which torch has no kernels."""

    def ones(*size, device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    devices.device_fault.cache_clear()
    yield
    devices.device_fault.cache_clear()


def test_a_card_without_kernels_is_passed_over_with_its_remedy(old_card):
    assert devices.pick_device().type == "cpu"
    assert devices.describe_device().startswith("cpu") and "older CUDA" in devices.describe_device()
    with pytest.raises(MocoError, match="older CUDA"):
        devices.pick_device("cuda")


@pytest.mark.slow
def test_a_worker_tests_the_device_that_it_is_given(settings):
    settings.MOCO_DEVICE = "cuda:99"
    assert "'cuda:99' cannot be used" in worker_devices.tested_device()[0]


def test_an_idle_worker_unloads_its_models_from_a_gpu(tiny_encoders, monkeypatch):
    text_encoder(SENTENCE_ENCODER, torch.device("cpu"))
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: None)
    loaded = []
    for on_gpu, idle_seconds in [(False, 400), (True, 10), (True, 400)]:
        monkeypatch.setattr(torch.cuda, "is_initialized", lambda on_gpu=on_gpu: on_gpu)
        monkeypatch.setattr(tasks, "_last_job_at", time.monotonic() - idle_seconds)
        tasks.rest_if_idle()
        loaded.append(len(load_once.cache))
    assert loaded == [1, 1, 0]


@pytest.mark.parametrize("where", ["optimizer", "validation"])
def test_a_run_goes_on_after_running_out_of_memory(where, make_trainer, monkeypatch):
    trainer = make_trainer("clipcap")
    owner, name = (trainer.optimizer, "step") if where == "optimizer" else (trainer.network, "generate")
    work, failures = getattr(owner, name), [torch.OutOfMemoryError("CUDA out of memory")]

    def failing(*arguments):
        if failures:
            if where == "optimizer":
                trainer.optimizer.state[trainer.learning[0]]["step"] = torch.zeros(())  # half-made
            raise failures.pop()
        return work(*arguments)

    monkeypatch.setattr(owner, name, failing)
    trainer.run()
    history = trainer.history
    assert (history.pieces, history.step, len(history.epochs)) == (2, history.steps, trainer.schedule.epochs)


def test_a_worker_whose_gpu_is_poisoned_ends_after_its_job(database, monkeypatch):
    def synchronize(device):
        raise RuntimeError("CUDA error: device-side assert triggered")

    statuses = []
    monkeypatch.setattr(tasks.os, "_exit", statuses.append)
    tasks.run(0)
    assert statuses == []
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "synchronize", synchronize)
    tasks.run(0)
    assert statuses == [1]


def test_a_batch_is_halved_until_it_fits():
    def work(rows):
        numbers = list(range(10))[rows]
        if len(numbers) > 3:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return numbers

    assert devices.within_memory(work, 10) == list(range(10))


def test_a_model_that_does_not_fit_is_not_called_damaged(make_trainer, data, tmp_path, monkeypatch):
    def too_large(*arguments):
        raise torch.OutOfMemoryError("CUDA out of memory")

    save_model(tmp_path / "model", make_trainer("clipcap").network, data.training)
    monkeypatch.setattr(PrefixModel, "restore", too_large)
    with pytest.raises(MocoError, match="does not fit in the free memory of cpu"):
        load_model(tmp_path / "model", "cpu")


def test_the_device_check_runs_methods_and_notices_a_difference(tiny_vlm, moco):
    report = moco("check-device", "--method=vlm", "--method=mae-pca", "--benchmark")
    assert report["checker_difference"] == 0 and min(report["speeds"].values()) > 0
    result = report["methods"]
    assert [each["losses"][0] for each in result.values()] == pytest.approx(
        [each["losses"][1] for each in result.values()], rel=0.02
    )
    assert not Comparison(1.0, (2.0, 3.0), (0, 0)).agrees and not Comparison(0.7, (2.0, 2.0), (0, 0)).agrees
