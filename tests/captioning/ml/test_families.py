"""Every family that is run in two halves must compute what its whole model does."""

import pytest
import torch
import transformers
from PIL import Image

from captioning.ml.encoders.chat import Chat
from captioning.ml.encoders.families import FAMILIES
from captioning.ml.encoders.image import square
from captioning.ml.encoders.loading import image_encoder, load_once
from captioning.ml.errors import ModelUnavailable
from captioning.ml.methods.packing import build_tree, predict
from captioning.ml.methods.vlm import fused
from captioning.ml.methods.vlm.config import PROMPT, VlmConfig
from captioning.ml.methods.vlm.language_model import LanguageModel, untuned_model
from captioning.ml.methods.vlm.model import VlmModel
from captioning.ml.methods.vlm.reading import read_texts
from captioning.ml.reasoning import without_reasoning
from captioning.ml.registry import make_config
from datasets.demo.scenes import draw_scene
from moco_common.caches import unload_models
from moco_common.images import load_image
from tests.tiny_families import save_family
from tests.tiny_vlm import SENTENCES

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def in_float32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    monkeypatch.setattr(fused, "CPU_BLOCK", 7)
    yield
    unload_models()


@pytest.mark.parametrize("kind", FAMILIES)
@torch.no_grad()
def test_two_halves_give_the_logits_of_the_whole_model(kind, tmp_path):
    name = save_family(kind, tmp_path)
    whole = transformers.AutoModelForImageTextToText.from_pretrained(name)
    chat = Chat(name, whole.config)
    pictures = [load_image(draw_scene(number).jpeg) for number in range(2)]
    features = image_encoder(name, CPU).encode_images(pictures)
    model = untuned_model(name, CPU)
    answers = [model.tokens.encode(text) for text in SENTENCES[:3]]
    texts = [model.tokens.encode_prompt(PROMPT) + answer for answer in answers]

    reading = read_texts(model, features, [texts] * 2)
    tree = build_tree(answers, model.tokens.end)
    expected = []
    for row, picture in enumerate(pictures):
        ending = PROMPT + chat.after_prompt + model.tokens.answer_indent + SENTENCES[2]
        logits = whole(**chat.inputs([Image.fromarray(square(picture, chat.side))], [ending])).logits[0, -1]
        cached = model.logits(reading.states[row, reading.columns[row][2][-1]])
        packed = predict(model, model.prefixes(features[[row]], PROMPT), [tree]).logits[tree.paths[2][-1]]
        assert max((cached - logits).abs().max(), (packed - logits).abs().max()) < 3e-3
        expected.append(logits)
    assert (expected[0] - expected[1]).abs().max() > 0.02  # The image counts for more than the tolerance.


def test_a_thinking_model_is_made_to_answer_at_once(tmp_path):
    tokens = LanguageModel(save_family("thinking", tmp_path), CPU).tokens
    assert tokens.tokenizer.decode(tokens.encode_prompt("Say.")).endswith("<think>\n\n</think>\n\n")
    assert tokens.is_suppressed[tokens.tokenizer.convert_tokens_to_ids("<think>")]


@pytest.mark.parametrize(
    ("answer", "kept"),
    [
        ("<think>A cat? No.</think> A dog.", " A dog."),
        ("A cat? No.</think>A dog.", "A dog."),
        ("<think>A cat. I", ""),
    ],
)
def test_reasoning_is_never_an_answer(answer, kept):
    assert without_reasoning(answer) == kept


def test_a_tuned_model_shares_the_weights_of_its_base(tmp_path):
    config = make_config("vlm", "quick", {"encoder": save_family("gemma3", tmp_path)})
    assert isinstance(config, VlmConfig)
    tuned = VlmModel(config, CPU, for_inference=True)
    base = {weight.data_ptr() for weight in untuned_model(config.encoder, CPU).parameters()}
    assert {weight.data_ptr() for weight in tuned.parameters() if not weight.requires_grad} == base


@torch.no_grad()
def test_fusing_takes_in_the_adapters(tmp_path):
    config = make_config("vlm", "quick", {"encoder": save_family("idefics3", tmp_path)})
    trained = VlmModel(config, CPU)
    weights = {name: 0.1 * torch.randn_like(weight) for name, weight in trained.weights().items()}
    fast = VlmModel(config, CPU, for_inference=True)
    features = image_encoder(config.encoder, CPU).encode_images([load_image(draw_scene(0).jpeg)])
    states = []
    for model in (trained, fast):
        model.load_weights(weights)
        states.append(read_texts(model.decoder, features, [[[7, 8, 9]]]).states)
    assert not fast.weights() and torch.allclose(*states, atol=1e-4)
    assert not torch.allclose(
        states[0], read_texts(untuned_model(config.encoder, CPU), features, [[[7, 8, 9]]]).states, atol=0.1
    )


class Ballast(torch.nn.Module):
    def __init__(self, size, device):
        super().__init__()
        self.device = device
        self.weight = torch.nn.Parameter(torch.zeros(int(size) // 4))


def test_models_are_kept_by_their_size(monkeypatch):
    monkeypatch.setattr("captioning.ml.encoders.loading.total_memory", lambda device: 10_000)
    unload_models()
    for size in range(400, 440, 4):
        load_once(Ballast, str(size), CPU)
    assert len(load_once.cache) == 10
    huge = load_once(Ballast, "20000", CPU)
    assert len(load_once.cache) == 4 and load_once(Ballast, "20000", CPU) is huge


def test_any_fault_in_loading_names_the_model():
    with pytest.raises(ModelUnavailable, match=r"odd cannot be loaded \(ValueError"):
        load_once(Ballast, "odd", CPU)
