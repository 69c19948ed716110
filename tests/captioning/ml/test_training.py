import json
from dataclasses import replace

import pytest
import torch

from captioning.embeddings.services import encode_texts
from captioning.ml.data import TrainingData
from captioning.ml.model_file import load_model, save_model
from captioning.ml.registry import METHODS, make_config
from captioning.ml.training import trainer as loop
from captioning.ml.training.trainer import Callback
from moco_common.errors import MocoError


class Notes(Callback):
    def __init__(self, stop_at=None):
        self.notes, self.stop_at = [], stop_at

    def note(self, message):
        self.notes.append(message)

    def on_step(self, history):
        if history.step == self.stop_at:
            raise KeyboardInterrupt


def same_captions(first, second):
    """Texts must be equal. A confidence's last digits depend on the processor and on memory alignment."""
    expected = [[(text, pytest.approx(confidence, abs=1e-5)) for text, confidence in own] for own in second]
    return first == expected


def assert_same_weights(first, second):
    torch.testing.assert_close(first.weights(), second.weights(), rtol=0, atol=0)


@pytest.mark.parametrize("method", ["clipcap", "capdec", "mae-gso", "mae-pca"])
def test_each_method_learns_to_name_the_subject_and_survives_its_file(method, make_trainer, data, tmp_path):
    trainer = make_trainer(method, epochs=12, learning_rate=0.01, patience=0, precision="mixed")
    network = trainer.run()
    written = network.generate(data.validation)
    for candidates, captions in zip(written, data.validation.captions, strict=True):
        assert candidates[0].text.split()[:2] == captions[0].split()[:2]
    save_model(tmp_path / "model", network, data.training)
    model = load_model(tmp_path / "model", "cpu")
    assert same_captions(model.network.generate(data.validation), written)
    assert model.description.learned_hashes == data.training.hashes


def test_a_run_is_repeatable_and_the_seed_matters(make_trainer):
    first, again, other = (
        make_trainer(seed=seed, checkpoint=f"{n}").run() for n, seed in enumerate([1, 1, 2])
    )
    assert_same_weights(first, again)
    with pytest.raises(AssertionError):
        assert_same_weights(first, other)


@pytest.mark.parametrize(("seconds", "stop_at", "resumed_at"), [(300, 7, 4), (300, 8, 8), (0, 7, 7)])
def test_a_resumed_run_equals_an_unbroken_one(make_trainer, monkeypatch, seconds, stop_at, resumed_at):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", seconds)
    unbroken = make_trainer(epochs=3, checkpoint="unbroken")
    with pytest.raises(KeyboardInterrupt):
        make_trainer(epochs=3, callback=Notes(stop_at)).run()
    resumed = make_trainer(epochs=3, callback=Notes())
    assert_same_weights(resumed.run(), unbroken.run())
    assert resumed.history.epochs == unbroken.history.epochs
    assert f"Resumed at step {resumed_at} of 12." in resumed.callback.notes


def test_a_failed_write_leaves_the_last_checkpoint(make_trainer, monkeypatch):
    trainer = make_trainer()
    trainer.run()
    whole = trainer.checkpoint.read_bytes()

    def half_written(tensors, path, metadata):
        path.write_bytes(whole[:100])
        raise OSError("No space left on device")

    monkeypatch.setattr("captioning.ml.training.checkpoints.save_file", half_written)
    with pytest.raises(OSError, match="No space"):
        trainer._save()
    assert [path.read_bytes() for path in trainer.checkpoint.parent.iterdir()] == [whole]


def test_it_stops_early_and_returns_its_best_epoch(make_trainer, data):
    unlike = replace(data.validation, captions=[["wall wall wall"]] * 4)  # Learning only makes these worse.
    trainer = make_trainer(
        data=TrainingData(data.training, unlike, encode_texts), epochs=30, patience=2, learning_rate=0.02
    )
    network = trainer.run()
    history = trainer.history
    assert history.best_epoch < len(history.epochs) < 30
    loss = network.loss(network.samples(unlike))[1].item()
    assert loss == pytest.approx(history.epochs[history.best_epoch - 1]["loss"], abs=1e-4)


def test_out_of_memory_splits_the_batch_and_keeps_the_gradient(make_trainer, monkeypatch):
    roomy, tight = (make_trainer("clipcap", dropout=0, callback=Notes()) for _ in range(2))
    loss, room = tight.network.loss, [2]

    def limited(samples):
        if len(samples) > room[0]:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return loss(samples)

    monkeypatch.setattr(tight.network, "loss", limited)
    stepped = tight._within_memory(lambda: tight.step(tight.samples[:6]), 6)
    assert stepped == pytest.approx(roomy.step(roomy.samples[:6]))
    assert tight.callback.notes[-1] == "Out of memory. Each batch now runs in 4 parts."
    torch.testing.assert_close([each.grad for each in tight.learning], [each.grad for each in roomy.learning])
    room[0] = 0
    with pytest.raises(MocoError, match="does not fit in memory"):
        tight.run()


def test_a_loss_that_is_not_finite_fails_the_run(make_trainer):
    trainer = make_trainer()
    trainer.learning[0].data.fill_(torch.nan)
    with pytest.raises(MocoError, match=r"loss became nan at step 1\. Lower learning_rate"):
        trainer.run()


@pytest.mark.parametrize("decoder", ["compact", "gpt2"])
def test_lambda_turns_the_gradient(make_trainer, tiny_folders, decoder):
    def gradient(weight):
        name = decoder if decoder == "compact" else tiny_folders / decoder
        trainer = make_trainer(loss_weight=weight, decoder=name)
        trainer.step(trainer.samples[:4])
        return torch.cat([each.grad.flatten() for each in trainer.network.mapper.parameters()])

    # A cosine, because 1 − λ alone would already rescale it.
    assert torch.cosine_similarity(gradient(0), gradient(0), dim=0) > 0.9999
    assert torch.cosine_similarity(gradient(0), gradient(0.9), dim=0) < 0.99


@pytest.mark.parametrize("finetune", [False, True])
def test_gpt2_changes_only_when_fine_tuned(make_trainer, tiny_folders, data, tmp_path, finetune):
    trainer = make_trainer(
        decoder=tiny_folders / "gpt2",
        finetune=finetune,
        mapper="transformer",
        mapper_layers=1,
        precision="mixed",
    )
    before = {name: value.clone() for name, value in trainer.network.state_dict().items()}
    network = trainer.run()
    changed = {
        name.split(".")[0] for name, value in network.state_dict().items() if not value.equal(before[name])
    }
    assert changed == ({"mapper", "decoder"} if finetune else {"mapper"})
    save_model(tmp_path / "model", network, data.training)
    loaded = load_model(tmp_path / "model", "cpu").network
    assert same_captions(loaded.generate(data.validation), network.generate(data.validation))


@pytest.mark.parametrize("guide", ["retrieved", "prompt", "draft", "reference"])
def test_only_the_oracle_reads_references(make_trainer, data, guide):
    network = make_trainer(guide=guide, epsilon=0.5).run()
    replaced = replace(data.validation, captions=data.validation.captions[::-1])
    is_unchanged = same_captions(network.generate(data.validation), network.generate(replaced))
    assert is_unchanged == (guide != "reference")


def test_typed_text_steers_only_mae(make_trainer, data):
    network = make_trainer(epsilon=0.5).run()
    assert network.generate(data.validation, ["two boats"] * 4) != network.generate(
        data.validation, ["a red truck"] * 4
    )
    with pytest.raises(MocoError, match="Only an MAE model"):
        make_trainer("clipcap").network.generate(data.validation, ["two boats"] * 4)


@pytest.mark.parametrize("method", ["clipcap", "capdec", "mae-gso"])
def test_three_images_with_one_caption_between_them_are_enough(make_trainer, data, method):
    alike = replace(data.training, captions=[["a jet"]] * 24)
    data = TrainingData(alike.take([0, 1, 2]), alike.take([3]), encode_texts)
    network = make_trainer(method, data=data, epochs=8, learning_rate=0.02).run()
    assert network.generate(data.validation)[0][0].text == "a jet"
    assert json.dumps(network.report(data.validation), allow_nan=False)


def test_every_preset_is_valid():
    for name, method in METHODS.items():
        for preset in method.presets:
            config = make_config(name, preset)
            assert method.config.parse(name, config.values()) == config


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"epoch": "3"}, "Did you mean epochs"),
        ({"epochs": "many"}, "epochs must be a whole number"),
        ({"epochs": "0"}, "epochs must be from 1"),
        ({"learning_rate": "nan"}, "learning_rate must be from"),
        ({"residual": "maybe"}, "true or false"),
        ({"guide": "psychic"}, "one of retrieved"),
        ({"decoder": ""}, "decoder must be a name"),
        ({"width": "100"}, "multiple of 8"),
    ],
)
def test_bad_settings_are_named(changes, message):
    with pytest.raises(MocoError, match=message):
        make_config("mae-gso", changes=changes)
