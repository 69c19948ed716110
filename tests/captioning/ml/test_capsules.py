import math

import numpy as np
import pytest
import torch

from captioning.embeddings.services import encode_texts
from captioning.ml.data import Examples, TrainingData
from captioning.ml.methods.caps.capsules import CapsuleNetwork, margin_loss, predicted, route, squash
from captioning.ml.methods.caps.classes import choose_classes
from captioning.ml.methods.caps.classifiers import ImageSample
from captioning.ml.methods.caps.config import SHAPES
from captioning.ml.methods.caps.decoder import GruDecoder
from captioning.ml.registry import make_config
from captioning.ml.training.trainer import Callback, Run, Trainer
from moco_common.errors import MocoError

CPU = torch.device("cpu")


def test_squash():
    # A length of 5 becomes 25/26, and a length of 1 becomes a half.
    squashed = squash(torch.tensor([[3.0, 4.0], [0, -1], [0, 0]]))
    torch.testing.assert_close(squashed, torch.tensor([[15 / 26, 20 / 26], [0, -0.5], [0, 0]]))


def test_squash_has_a_gradient_at_zero():
    zero = torch.zeros(2, requires_grad=True)
    squash(zero).sum().backward()
    assert zero.grad.isfinite().all()


def test_routing_sends_capsules_to_the_class_that_they_agree_on():
    # Two capsules both vote (1, 0) for the first class, and (0, 1) and (0, -1) for the second.
    votes = torch.tensor([[[[1.0, 0], [1, 0]], [[0, 1], [0, -1]]]])
    # Round 1: couplings 1/2, sum 1, length 1/2. The second class's votes cancel, so it earns no agreement.
    second = 2 / (1 + math.exp(-0.5))  # round 2's sum, 1.2449, whose length is 0.6078
    third = 2 / (1 + math.exp(-0.5 - second**2 / (1 + second**2)))
    assert third**2 / (1 + third**2) == pytest.approx(0.6933, abs=1e-4)
    for rounds, length in ((1, 0.5), (2, 0.6078), (3, 0.6933)):
        expected = torch.tensor([[[length, 0], [0, 0]]])
        torch.testing.assert_close(route(votes, rounds), expected, atol=1e-4, rtol=0)


def test_margin_loss():
    lengths, present = (
        torch.tensor([[0.6, 0.5, 0.05], [0.95, 0.1, 0.9]]),
        torch.tensor([[1, 0, 0], [1, 0, 1]]),
    )
    # The first image costs 0.3² + 0.5 × 0.4², and the second nothing.
    assert margin_loss(lengths, present).item() == pytest.approx(0.17 / 2)


def test_the_mask_is_the_long_capsules_or_else_the_longest():
    lengths = torch.tensor([[0.6, 0.2, 0.9], [0.1, 0.4, 0.3]])
    assert predicted(lengths).tolist() == [[True, False, True], [False, True, False]]


@pytest.mark.slow
def test_the_paper_network_has_the_published_layers_and_takes_a_step(tmp_path):
    config = make_config("caps", "paper")
    torch.manual_seed(0)
    network = CapsuleNetwork(SHAPES[config.capsule_size], 3, "float32", CPU)
    shapes = []
    for layer in network.branches[0][::2]:
        layer.register_forward_hook(lambda _, __, output: shapes.append(tuple(output.shape[:0:-1])))
    pixels = np.random.default_rng(0).integers(256, size=(299, 299, 3), dtype=np.uint8)
    samples = [ImageSample(pixels, np.float32([0, 1, 0]))]
    loop = Trainer(network, samples, [], config.capsule_schedule(), Run(CPU, tmp_path / "run", Callback()))
    before = {name: value.clone() for name, value in network.weights().items()}
    assert 0 < loop.step(samples) < 2
    assert shapes == [(72, 72, 96), (34, 34, 96), (26, 26, 256), (9, 9, 256)]
    assert network.transforms.shape == (3 * 9 * 9 * 32, 8, 3 * 16)
    assert not any(value.equal(before[name]) for name, value in network.weights().items())
    assert network.features(network.colours([pixels])).shape == (1, 1024)


def test_the_paper_preset_has_table_1():
    config = make_config("caps", "paper")
    schedules = (
        config.finetune_schedule("vgg16"),
        config.finetune_schedule("inception_v3"),
        config.capsule_schedule(),
    )
    assert [(each.optimizer, each.batch_size, each.learning_rate, each.drop) for each in schedules] == [
        ("sgd", 32, 0.001, 0.1),
        ("rmsprop", 64, 0.0001, 0.1),
        ("adam", 128, 0.001, 0.5),
    ]
    assert [schedules[2].rate(step, 100) for step in (0, 19, 20, 40)] == [0.001, 0.001, 0.0005, 0.00025]
    assert (config.width, config.layers, config.embedding, config.beams) == (512, 3, 128, 1)


def plain_search(decoder, features, beams, max_tokens):
    """Each beam run from its start again. Token 0 ends a caption, and token 1 is never written."""
    found = [([], 0.0)]
    for step in range(max_tokens):
        grown = [each for each in found if each[0][-1:] == [0]]
        for tokens, total in (each for each in found if each[0][-1:] != [0]):
            outputs, _ = decoder(
                torch.tensor([[decoder.caption_start, *tokens]]), *decoder.start(features[None])
            )
            gains = decoder.output(outputs[0, -1]).log_softmax(dim=0).tolist()
            allowed = [token for token in range(len(gains)) if token > 1 or (token == 0 and step)]
            grown += [([*tokens, token], total + gains[token]) for token in allowed]
        found = sorted(grown, key=lambda each: -each[1] / len(each[0]))[:beams]
    return [[token for token in tokens if token] for tokens, _ in found]


@pytest.mark.parametrize("beams", [1, 3])
def test_the_gru_search_equals_a_plain_one(beams):
    torch.manual_seed(3)
    decoder = GruDecoder(6, 5, make_config("caps", changes={"width": 8, "embedding": 8})).eval()
    for weights in decoder.parameters():
        weights.data *= 4
    features = torch.randn(8, 6)
    found = decoder.search(features, beams=beams, max_tokens=6, end=0, never=torch.tensor([1]))
    written = [[beam.tokens for beam in each] for each in found]
    assert written == [plain_search(decoder, row, beams, 6) for row in features]
    assert len({len(tokens) for each in written for tokens in each}) > 1


def classes_of(captions, labels):
    examples = Examples(list("abcde"), np.zeros((5, 1)), [[text] for text in captions])
    return choose_classes(
        TrainingData(examples.take(range(4)), examples.take([4]), encode_texts, labels=labels), 10
    )


def test_classes_are_labels_or_else_telling_words():
    captions = [
        "A photo of the boat",
        "A photo of a Boat",
        "A photo of 2 cars",
        "A photo of cars",
        "The cars",
    ]
    labelled = classes_of(captions, {"a": ["sea"], "b": ["sea", "port"], "e": ["port"]})
    assert (labelled.source, labelled.names) == ("labels", ["port", "sea"])
    assert labelled.training.tolist() == [[0, 1], [1, 1], [0, 0], [0, 0]]
    worded = classes_of(captions, {"a": ["sea", "port"], "e": ["port"]})
    assert (worded.source, worded.names, worded.validation.tolist()) == (
        "caption words",
        ["boat", "cars"],
        [[0, 1]],
    )
    with pytest.raises(MocoError, match="neither labels nor caption words"):
        classes_of(["A photo"] * 5, {})


def test_words_that_no_image_shows_do_not_become_classes():
    random, things = np.random.default_rng(0), ["boot", "haus", "wald", "wiese"]
    shown = np.arange(200) % 4
    fillers = [["einige", "several"], ["neben", "located"]]
    captions = [[" ".join([things[thing], *fillers[random.integers(2)]])] for thing in shown]
    examples = Examples(
        list(map(str, range(200))), np.eye(8)[shown] + 0.1 * random.normal(size=(200, 8)), captions
    )
    data = TrainingData(examples.take(range(190)), examples.take(range(190, 200)), encode_texts)
    assert choose_classes(data, 4).names == things
    assert not {"several", "located"} & set(choose_classes(data, 32).names)
