"""A model of each family captions, checks, is tuned, and leaves as a folder that plain peft loads."""

import io
import re
import zipfile

import pytest
import torch

from captioning.learning.jobs import keep_learning
from captioning.ml.encoders.loading import image_encoder
from captioning.ml.methods.beam_search import beam_search
from captioning.models import CachedCheck
from captioning.training.storage import load_stored
from datasets.core.storage import read_image
from datasets.models import Vector
from moco_common.images import load_image
from tests.tiny_families import save_family
from tests.tiny_vlm import SENTENCES

pytestmark = pytest.mark.usefixtures("tiny_encoders", "distinct_sentences")
TUNE = [
    "--method=vlm",
    "--set=epochs=2",
    "--set=learning_rate=0.02",
    "--set=max_tokens=20",
    "--set=precision=float32",
]
PROMPT = 'Write a "short" caption for this image.'


@pytest.mark.parametrize("kind", ["smolvlm", "qwen3_vl", "gemma3", "llava_onevision", "internvl"])
def test_a_family_captions_checks_tunes_and_exports(
    kind, demo, dataset, add_image, moco, settings, tmp_path, monkeypatch
):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    settings.MOCO_VLM = save_family(kind, tmp_path / "base", can_write=True)
    image = add_image()
    moco("precaption", dataset.slug)
    suggestion = image.suggestions.first()
    assert suggestion.text in SENTENCES and suggestion.log_odds is not None
    assert CachedCheck.objects.filter(image=image).exists()
    assert Vector.objects.filter(encoder=settings.MOCO_VLM).exists() == (kind == "smolvlm")

    model = demo.trained_models.get(pk=moco("train", "demo", *TUNE, f"--set=prompt={PROMPT}")["model"])
    moco("export-model", str(model.pk), str(tmp_path / "adapter"))
    files = [io.BytesIO(read_image(each.sha256)) for each in demo.images.order_by("id")[:3]]
    card = {}
    exec(re.search(r"```python\n(.*)\n```", (tmp_path / "adapter/README.md").read_text(), re.DOTALL)[1], card)
    theirs = card["caption"](tmp_path / "adapter", files)

    network = load_stored(model.file_name).network
    features = image_encoder(settings.MOCO_VLM, network.device).encode_images(
        [load_image(file.getvalue()) for file in files]
    )
    decoder = network.decoder
    with torch.no_grad():
        beams = beam_search(
            decoder, decoder.prefixes(features, PROMPT), beams=1, max_tokens=20, end=decoder.tokens.end
        )
    ours = decoder.tokens.tokenizer.batch_decode([own[0].tokens for own in beams], skip_special_tokens=True)
    assert [" ".join(text.split()) for text in ours] == [" ".join(text.split()) for text in theirs]
    assert not set(theirs) & set(SENTENCES)  # The adapter has changed what the base writes.


def test_the_page_gives_the_same_folder(demo, tiny_vlm, moco, admin, signed_in, tmp_path):
    model = moco("train", "demo", "--method=vlm", "--set=epochs=1")["model"]
    keep_learning()
    moco("export-model", str(model), str(tmp_path / "out"))
    archive = zipfile.ZipFile(io.BytesIO(signed_in(admin).get(f"/models/{model}/adapter/").getvalue()))
    assert {name.partition("/")[2]: archive.read(name) for name in archive.namelist()} == {
        file.name: file.read_bytes() for file in (tmp_path / "out").iterdir()
    }
    assert "in the way" in moco("export-model", str(model), str(tmp_path / "out"), status=1)["error"]


def test_only_a_vision_language_model_has_an_adapter(trained, moco, tmp_path):
    assert "no adapter" in moco("export-model", str(trained.pk), str(tmp_path / "out"), status=1)["error"]
    assert "no model 'x'" in moco("export-model", "x", str(tmp_path / "out"), status=1)["error"]
    assert not (tmp_path / "out").exists()
