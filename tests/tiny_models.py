"""Real architectures at toy size with random weights, saved to folders, so that tests download nothing."""

import json
import shutil
import string

import pytest

from captioning.completion.jobs import steering
from captioning.embeddings import services as embeddings
from captioning.ml.encoders.names import DINOV2, SENTENCE_ENCODER
from captioning.search import index
from tests.tiny_vlm import save_vision_language_models

# `moco train` arguments for a run of about a second.
TINY_RUN = ["--set=epochs=2", "--set=width=32", "--set=layers=1", "--set=max_tokens=12", "--set=beams=2"]


@pytest.fixture(scope="session")
def tiny_folders(tmp_path_factory):
    """Folders for `dinov2`, `bert` and `gpt2`."""
    import torch
    import transformers

    torch.set_num_threads(1)
    torch.manual_seed(0)
    root = tmp_path_factory.mktemp("weights")
    shape = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    dinov2 = transformers.Dinov2Config(**shape, patch_size=56, image_size=224)
    transformers.Dinov2Model(dinov2).save_pretrained(root / "dinov2")

    letters = string.ascii_lowercase
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{each}" for each in letters)]
    bert = transformers.BertConfig(**shape, vocab_size=len(pieces), intermediate_size=32)
    transformers.BertModel(bert).save_pretrained(root / "bert")
    transformers.BertTokenizer({piece: n for n, piece in enumerate(pieces)}).save_pretrained(root / "bert")

    pieces = ["<|endoftext|>", "Ġ", *string.ascii_letters, ".", ","]
    gpt2 = transformers.GPT2Config(
        vocab_size=len(pieces), n_embd=32, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0
    )
    transformers.GPT2LMHeadModel(gpt2).save_pretrained(root / "gpt2")
    (root / "gpt2/vocab.json").write_text(json.dumps({piece: n for n, piece in enumerate(pieces)}))
    (root / "gpt2/merges.txt").write_text("#version: 0.2\n")
    return root


def save_cnn(folder, architecture, **published):
    """One of timm's architectures with random weights. Returns its name as an encoder."""
    import timm
    import torch
    from timm.models._hub import save_for_hf

    torch.manual_seed(0)
    model = timm.create_model(architecture)
    model.pretrained_cfg |= published
    save_for_hf(model, folder, safe_serialization=True)
    return f"timm:local-dir:{folder}"


@pytest.fixture(scope="session")
def tiny_cnn(tmp_path_factory):
    return save_cnn(tmp_path_factory.mktemp("cnn"), "test_resnet", input_size=(3, 32, 32))


def cache_as(cache, name, folder):
    """Put a folder into a Hugging Face cache under a model's name."""
    model = cache / ("models--" + name.replace("/", "--"))
    if not model.exists():
        shutil.copytree(folder, model / "snapshots" / ("0" * 40))
        (model / "refs").mkdir()
        (model / "refs/main").write_text("0" * 40)


@pytest.fixture
def tiny_encoders(tiny_folders, monkeypatch):
    """The default encoders' names lead to tiny models, in a cache of their own. Nothing can be downloaded."""
    from captioning.ml.encoders.loading import load_once

    cache = tiny_folders / "cache"
    cache_as(cache, DINOV2, tiny_folders / "dinov2")
    cache_as(cache, SENTENCE_ENCODER, tiny_folders / "bert")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(cache))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    load_once.cache_clear()
    yield
    load_once.cache_clear()


@pytest.fixture(scope="session")
def tiny_vlm_folders(tmp_path_factory):
    return save_vision_language_models(tmp_path_factory.mktemp("vlm"))


@pytest.fixture
def tiny_vlm(tiny_vlm_folders, tiny_encoders, settings):
    """Turns on a tiny vision-language model and a tiny image-text model."""
    settings.MOCO_VLM = str(tiny_vlm_folders / "smolvlm")
    settings.MOCO_IMAGE_TEXT_MODEL = str(tiny_vlm_folders / "siglip")


@pytest.fixture
def trained(demo, tiny_encoders, moco):
    """A finished `mae-gso` model of the demo dataset."""
    return demo.trained_models.get(pk=moco("train", "demo", "--method=mae-gso", *TINY_RUN)["model"])


@pytest.fixture
def distinct_sentences(monkeypatch):
    """To a tiny random encoder every sentence is a rewording of every other, so words stand in for it."""
    from tests.photos import bags_of_words

    encode = embeddings.encode_texts

    def by_words(texts, encoder=SENTENCE_ENCODER):
        return bags_of_words(texts, size=32) if encoder == SENTENCE_ENCODER else encode(texts, encoder)

    for module in (embeddings, steering, index):
        monkeypatch.setattr(module, "encode_texts", by_words)
