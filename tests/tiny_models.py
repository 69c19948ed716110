"""Real architectures at toy size with random weights, saved to folders, so that tests download nothing."""

import json
import string

import pytest

from captioning.embeddings.jobs import start_vectors
from captioning.ml.encoders.names import DINOV2
from captioning.ml.methods.prefix.config import PrefixConfig
from datasets.core.signals import images_added

# `moco train` arguments for a run of about a second.
TINY_RUN = ["--set=epochs=2", "--set=width=32", "--set=layers=1", "--set=max_tokens=12", "--set=beams=2"]


@pytest.fixture(autouse=True)
def no_vector_jobs(request):
    """Jobs run at once in tests, so adding images would otherwise load DINOv2."""
    if "tiny_encoders" not in request.fixturenames:
        images_added.disconnect(start_vectors)
    yield
    images_added.connect(start_vectors)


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


@pytest.fixture
def tiny_encoders(tiny_folders, monkeypatch):
    """The default encoders' names lead to the tiny folders."""
    from captioning.ml.encoders import loading

    folders = {DINOV2: tiny_folders / "dinov2", PrefixConfig.text_encoder: tiny_folders / "bert"}
    load = loading._loaded
    monkeypatch.setattr(
        loading, "_loaded", lambda kind, name, device: load(kind, str(folders.get(name, name)), device)
    )


@pytest.fixture
def trained(demo, tiny_encoders, moco):
    """A finished `mae-gso` model of the demo dataset."""
    return demo.trained_models.get(pk=moco("train", "demo", "--method=mae-gso", *TINY_RUN)["model"])
