"""The probe, and the search that it guides."""

import pytest
import torch
from huggingface_hub import snapshot_download
from PIL import Image, ImageDraw

from captioning.embeddings.weights import SMALL_FILES, WEIGHTS
from captioning.ml.encoders.loading import image_encoder
from captioning.ml.encoders.names import SMOLVLM
from captioning.ml.methods.vlm import careful_search
from captioning.ml.methods.vlm.careful_search import careful_captions
from captioning.ml.methods.vlm.checker import check_sentences
from captioning.ml.methods.vlm.config import PROMPT, Brief
from captioning.ml.methods.vlm.language_model import LanguageModel, untuned_model
from captioning.ml.methods.vlm.probe import Probe, probe_for
from captioning.ml.methods.vlm.reading import read_texts
from captioning.ml.methods.vlm.untuned import sample_untuned
from datasets.demo.scenes import draw_scene
from moco_common.images import load_image
from tests.tiny_vlm import SENTENCES, SHAPE

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def features(tiny_vlm_folders):
    pictures = [load_image(draw_scene(number).jpeg) for number in range(2)]
    return image_encoder(str(tiny_vlm_folders / "smolvlm"), CPU).encode_images(pictures)


@pytest.fixture
def doubting(tiny_vlm_folders, features, monkeypatch):
    """Gives the toy model a probe to which only some words are wrong."""
    monkeypatch.setattr(careful_search, "MIN_WORDS", 5)

    def fit(*wrong_words):
        model = LanguageModel(str(tiny_vlm_folders / "smolvlm"), CPU).fuse()
        model.probe = probe = Probe([0], SHAPE["hidden_size"])
        seen = []
        probe.linear.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
        prompt = model.tokens.encode_prompt(PROMPT)
        answers = [model.tokens.encode(text) for text in SENTENCES]
        (columns,) = read_texts(model, features[:1], [[prompt + answer for answer in answers]]).columns
        states = seen[0][0, [column for own in columns for column in own[len(prompt) :]]]
        words = [model.tokens.texts[token].strip() for answer in answers for token in answer]
        targets = torch.tensor([[8.0 if word in wrong_words else -8.0] for word in words])
        probe.linear.weight.data = (torch.linalg.pinv(states, rtol=1e-3) @ targets).T
        probe.linear.bias.data.zero_()
        return model

    return fit


def test_a_check_gives_each_word_the_probes_doubt(doubting, features):
    text = "A heron flies over a barn."
    ((_, check),) = check_sentences(doubting("barn"), features[:1], [[SENTENCES[0], text]])
    doubted = {text[word.start : word.end]: word.wrong_log_odds > 0 for word in check.words}
    assert doubted == {"heron": False, "flies": False, "barn": True}
    assert check.is_probed and not check.phrase_log_odds


@pytest.mark.parametrize(
    ("wrong_words", "best"), [(("heron", "kite"), SENTENCES[2]), (("heron", "trailer"), SENTENCES[3])]
)
def test_the_search_goes_around_doubted_words(doubting, features, wrong_words, best):
    assert [own[0].text for own in careful_captions(doubting(*wrong_words), features)] == [best, best]


def test_the_search_leaves_out_images_with_labels_or_an_admins_prompt(doubting, features, monkeypatch):
    found = careful_search.Candidate("Found.", 1.0)
    monkeypatch.setattr(
        "captioning.ml.methods.vlm.untuned.careful_captions", lambda model, rows: [[found] for _ in rows]
    )
    briefs = [Brief(names=["heron"], subject="a heron"), Brief(), Brief("Name the birds.")]
    written = sample_untuned(doubting(), features[[0, 1, 0]], briefs)
    assert [found in own for own in written] == [False, True, False]


def test_only_the_model_that_it_was_fitted_to_has_a_probe():
    assert probe_for("/models/SmolVLM-500M-Instruct", 960, CPU)
    assert probe_for("HuggingFaceTB/SmolVLM-256M-Instruct", 576, CPU) is None


@pytest.mark.slow
def test_the_real_probe_tells_a_wrong_colour_and_shape(tmp_path):
    folder = tmp_path / "SmolVLM-500M-Instruct"
    folder.symlink_to(
        snapshot_download(SMOLVLM, allow_patterns=SMALL_FILES + WEIGHTS, ignore_patterns=["*/*"])
    )
    picture = Image.new("RGB", (512, 512), "white")
    ImageDraw.Draw(picture).ellipse((100, 100, 400, 400), fill="red")
    features = image_encoder(str(folder), CPU).encode_images([picture])
    model = untuned_model(str(folder), CPU)

    texts = ["A red circle on a wall.", "A blue circle on a wall.", "A red triangle on a wall."]
    (checks,) = check_sentences(model, features, [texts])
    true, wrong_colour, wrong_shape = ([word.wrong_log_odds for word in check.words] for check in checks)
    assert wrong_colour[0] > true[0] + 1 and wrong_shape[1] > true[1] + 1
    (captions,) = careful_captions(model, features)
    assert "red circle" in captions[0].text and len(captions[0].text.split()) >= careful_search.MIN_WORDS
